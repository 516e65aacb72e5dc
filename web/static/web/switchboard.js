// Every page works without this. It adds live updates, copy buttons and small comforts.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function showCount(count) {
  document.title = (count ? `(${count}) ` : "") + document.title.replace(/^\(\d+\) /, "");
  for (const badge of all("[data-count]")) {
    badge.textContent = count;
    badge.hidden = !count;
  }
}

function stayConnected(failures = 0) {
  const offline = document.getElementById("offline");
  const socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}/ws/`);
  // The server speaks every 30 seconds, so a longer silence is a dead link that nothing has reported.
  let watchdog = setTimeout(retry, 45000);

  async function retry() {
    socket.onclose = socket.onmessage = null;
    socket.close();
    clearTimeout(watchdog);
    const probe = await fetch("/api/v1/me/", { signal: AbortSignal.timeout(3000) }).catch(() => null);
    if (probe?.status === 401) return location.assign("/");
    offline.hidden = false;
    setTimeout(stayConnected, Math.min(500 * 2 ** failures, 8000) * (0.5 + Math.random() / 2), failures + 1);
  }

  socket.onclose = retry;
  socket.onmessage = ({ data }) => {
    failures = 0;
    offline.hidden = true;
    clearTimeout(watchdog);
    watchdog = setTimeout(retry, 45000);
    showCount(JSON.parse(data).prompts);
    htmx.trigger(document.body, "changed");
  };
}

// A refresh must not disturb the reader: an unchanged part is left alone, and open folds stay open.
const shown = new Map();
const withoutSalt = (part) => part?.outerHTML.replace(/name="csrfmiddlewaretoken" value="\w+"/g, "");
let openFolds = [];
let followingCall = false;

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const part = detail.requestConfig.elt;
  if (!part.matches("[data-live]") || !detail.shouldSwap) return;
  const fresh = new DOMParser().parseFromString(detail.serverResponse, "text/html");
  if (fresh.getElementById(part.id) === null || withoutSalt(fresh.getElementById(part.id)) === shown.get(part.id)) {
    detail.shouldSwap = false;
    return;
  }
  shown.set(part.id, withoutSalt(fresh.getElementById(part.id)));
  openFolds = all("details[id][open]").map((fold) => fold.id);
  followingCall = endOfCall()?.getBoundingClientRect().top < innerHeight + 60;
});

document.addEventListener("htmx:afterSwap", ({ target }) => {
  for (const id of openFolds.splice(0)) document.getElementById(id)?.setAttribute("open", "");
  if (followingCall) endOfCall().scrollIntoView({ block: "nearest" });
  followingCall = false;
  if (target.id === "artifact") target.querySelector(".pane")?.focus();
  enhance();
});

const endOfCall = () => document.getElementById("end-of-call");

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

function enhance() {
  for (const button of all("[data-copy]")) button.hidden = false;
}

for (const part of all("[data-live]")) shown.set(part.id, withoutSalt(part));
for (const field of all("[data-time-zone]")) field.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
enhance();
if (!location.hash) endOfCall()?.scrollIntoView({ block: "nearest" });
if (document.getElementById("offline")) stayConnected();
