// Every page works without this. It adds live updates, copy buttons and small comforts.

import { morph } from "./morph.js";
import { aimedAt, steadily, subjectOf } from "./steady.js";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function showCount(count) {
  document.title = (count ? `(${count}) ` : "") + document.title.replace(/^\(\d+\) /, "");
  for (const badge of all("[data-count]")) {
    badge.textContent = count;
    badge.hidden = !count;
  }
}

function showOffline(isOffline) {
  const notice = document.getElementById("offline");
  if (notice.hidden === isOffline) steadily(() => (notice.hidden = !isOffline));
}

function stayConnected(failures = 0) {
  const socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}/ws/`);
  // The server speaks every 30 seconds, so a longer silence is a dead link that nothing has reported.
  let watchdog = setTimeout(retry, 45000);

  async function retry() {
    socket.onclose = socket.onmessage = null;
    socket.close();
    clearTimeout(watchdog);
    const probe = await fetch("/api/v1/me/", { signal: AbortSignal.timeout(3000) }).catch(() => null);
    if ([401, 403].includes(probe?.status)) return location.assign(location.pathname + location.search);
    showOffline(true);
    setTimeout(stayConnected, Math.min(500 * 2 ** failures, 8000) * (0.5 + Math.random() / 2), failures + 1);
  }

  socket.onclose = retry;
  socket.onmessage = ({ data }) => {
    failures = 0;
    showOffline(false);
    clearTimeout(watchdog);
    watchdog = setTimeout(retry, 45000);
    showCount(JSON.parse(data).prompts);
    refresh();
  };
}

const shown = new Map(); // each part's HTML, so that an unchanged one is left alone
const pending = new Map(); // the newest version of each part that does not yet show all of it
const withoutSalt = (part) => part.outerHTML.replace(/name="csrfmiddlewaretoken" value="\w+"/g, "");

function showPending() {
  if (!pending.size) return;
  const [aimed, focused] = [aimedAt(), document.activeElement];
  steadily(() => {
    for (const [id, fresh] of pending) {
      const part = document.getElementById(id);
      let isBehind = false;
      // A button keeps its meaning while someone aims at it. So does a side panel its shape, which no scrolling can hold.
      morph(part, fresh, (element, newer) => {
        if (!aimed.some((each) => element.contains(each))) return false;
        const waits = element.closest(".pinned") || (element.matches("form") && subjectOf(element) !== subjectOf(newer));
        isBehind ||= waits;
        return waits;
      });
      htmx.process(part);
      if (!isBehind && !part.querySelector("[data-outdated]")) pending.delete(id);
    }
    enhance();
  });
  if (document.activeElement !== focused) focused.focus({ preventScroll: true });
  document.dispatchEvent(new Event("refreshed"));
}

document.addEventListener("aimed", showPending);
document.addEventListener("focusout", () => setTimeout(showPending));

async function refreshFrom(url) {
  const response = await fetch(url, { headers: { "HX-Request": "true", ...(document.hidden && { "Page-Hidden": "true" }) }, signal: AbortSignal.timeout(20000) });
  if (response.headers.has("HX-Refresh")) return location.reload();
  if (response.status >= 500 || response.status === 429) throw new Error(`Refresh answered ${response.status}`);
  if (!response.ok) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const parts = all("[data-live]").filter((part) => part.dataset.live === url);
  const changed = parts.map((part) => page.getElementById(part.id)).filter((fresh) => fresh && withoutSalt(fresh) !== shown.get(fresh.id));
  for (const fresh of changed) {
    shown.set(fresh.id, withoutSalt(fresh));
    pending.set(fresh.id, fresh);
  }
  showPending();
}

// One at a time, so that a slow answer never replaces a newer one. Parts with the same address share a request.
let refreshing = false;
let stale = false;
let failedRefreshes = 0;
let nextTry;

async function refresh() {
  stale = true;
  if (refreshing) return;
  refreshing = true;
  while (stale) {
    stale = false;
    const urls = new Set(all("[data-live]").map((part) => part.dataset.live));
    const results = await Promise.allSettled([...urls].map(refreshFrom));
    failedRefreshes = results.some(({ status }) => status === "rejected") ? failedRefreshes + 1 : 0;
  }
  // The socket does not repeat itself, so a failed refresh would otherwise lose the change that it was for.
  clearTimeout(nextTry);
  if (failedRefreshes) nextTry = setTimeout(refresh, Math.min(250 * 2 ** failedRefreshes, 8000));
  refreshing = false;
}

document.addEventListener("changed", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh()); // only now are its lines seen

document.addEventListener("click", async ({ target }) => {
  for (const open of all(".confirm[open]")) open.open = open.contains(target);
  const button = target.closest("[data-copy]");
  if (!button) return;
  const code = button.parentElement.querySelector("code");
  getSelection().selectAllChildren(code);
  // The clipboard API needs HTTPS or localhost.
  await (navigator.clipboard?.writeText(code.textContent) ?? document.execCommand("copy"));
  button.dataset.label ??= button.textContent;
  button.textContent = button.dataset.copy;
  setTimeout(() => (button.textContent = button.dataset.label), 1500);
});

document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape") for (const open of all(".confirm[open]")) open.open = false;
});

const describeDamage = (image) => image.dataset?.damaged && (image.alt = image.dataset.damaged);
document.addEventListener("error", ({ target }) => describeDamage(target), true);

function enhance() {
  for (const image of all("[data-damaged]")) if (image.currentSrc && image.complete && !image.naturalWidth) describeDamage(image);
  for (const button of all("[data-copy]")) button.hidden = false;
}

for (const part of all("[data-live]")) shown.set(part.id, withoutSalt(part));
for (const field of all("[data-time-zone]")) field.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
enhance();
if (document.getElementById("offline")) stayConnected();
