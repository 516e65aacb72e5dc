// A call's page: it keeps the draft, and sends its forms without leaving.

import { goToTheEnd, isAtTheEnd, steadily } from "./steady.js";

const byId = (id) => document.getElementById(id);
const composer = byId("composer");

function offerTheEnd() {
  if (composer) byId("to-the-end").hidden = isAtTheEnd() || !byId("transcript");
}

document.addEventListener("refreshed", offerTheEnd);
addEventListener("scroll", offerTheEnd, { passive: true });

// The focus goes into the viewer, and back to the link that opened it.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const opener = byId("artifact").dataset.from;
  if (detail.target.id === "artifact") queueMicrotask(() => (document.querySelector(".pane") ?? byId(opener))?.focus({ preventScroll: true }));
});

// The draft, with its key: sending it again after a reload says it once. It lasts as long as the tab.

const FIELDS = ["text", "key", "audience", "agent"];

function saveDraft() {
  const draft = Object.fromEntries(FIELDS.map((name) => [name, composer.elements[name].value]));
  try {
    if (draft.text || byId("attached").children.length) sessionStorage.setItem(composer.dataset.draft, JSON.stringify(draft));
    else sessionStorage.removeItem(composer.dataset.draft);
  } catch {} // storage is full or forbidden, and the draft is still in its box
}

function restoreDraft() {
  try {
    const draft = JSON.parse(sessionStorage.getItem(composer.dataset.draft));
    if (draft) for (const name of FIELDS) composer.elements[name].value = draft[name];
  } catch {}
}

function clearDraft(sent, files) {
  const { text, key } = composer.elements;
  if (text.value.startsWith(sent)) text.value = text.value.slice(sent.length); // keeps what was typed meanwhile
  key.value = crypto.getRandomValues(new Uint32Array(4)).join("-");
  composer.dispatchEvent(new CustomEvent("sent", { detail: files }));
  saveDraft();
  if (byId("newest")) return byId("newest").click();
  goToTheEnd();
}

// Forms

function showProblem(form, problem) {
  const notice = byId("problem");
  notice.textContent = problem;
  notice.hidden = !problem;
  // On a phone an open panel covers the composer.
  const panel = problem && form.closest(".panel");
  if (panel) panel.firstElementChild.after(notice);
  else document.querySelector(".dock").prepend(notice);
  if (problem) notice.scrollIntoView({ block: "nearest" });
}

// It goes after a while, since what it says of a line may stop being true.
let outcomeTimer;

function showOutcome(outcome = "") {
  steadily(() => (byId("outcome").textContent = outcome));
  clearTimeout(outcomeTimer);
  if (outcome) outcomeTimer = setTimeout(showOutcome, 12000);
}

async function send(form, submitter) {
  const body = new URLSearchParams(new FormData(form, submitter));
  try {
    const response = await fetch(form.action, { method: "POST", body, headers: { "HX-Request": "true" }, signal: AbortSignal.timeout(20000) });
    if (response.headers.has("HX-Refresh")) location.reload();
    const { problem, outcome } = await response.json();
    showOutcome(outcome);
    return problem;
  } catch {
    return document.querySelector(".dock").dataset.failed;
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.matches("[data-in-place]")) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const text = form.elements.text?.value;
  const files = new FormData(form).getAll("files");
  const problem = await send(form, event.submitter);
  showProblem(form, problem);
  if (!problem && form === composer) clearDraft(text, files);
  else if (!problem) form.reset();
  document.dispatchEvent(new Event("changed"));
  // A decided form stays busy until the refresh takes it away, so a double click is not told "already decided".
  setTimeout(() => (form.ariaBusy = null), problem || form === composer ? 0 : 1000);
});

if (composer) {
  restoreDraft();
  composer.addEventListener("input", saveDraft);
  composer.addEventListener("problem", ({ detail }) => showProblem(composer, detail));
  byId("to-the-end").addEventListener("click", goToTheEnd);
  byId("draft").addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
    if (key === "Enter" && (ctrlKey || metaKey)) composer.requestSubmit();
  });
}

// A link from the minutes may lead to a line that the panel is covering.
addEventListener("click", ({ target }) => target.closest(".entries a")?.closest(":popover-open")?.hidePopover());

// A link from a secret prompt leads to the finding at or after its offset.
function showFinding() {
  const offset = Number(new URLSearchParams(location.search).get("offset"));
  const mark = [...document.querySelectorAll(".pane mark")].find((each) => Number(each.dataset.start) >= offset);
  if (!mark) return;
  const text = mark.closest("pre");
  const [box, found] = [text, mark].map((each) => each.getBoundingClientRect());
  text.scrollBy(found.right > box.right ? found.left - box.left - box.width / 3 : 0, found.top - box.top - box.height / 3);
}

function open() {
  showFinding();
  const marked = document.querySelector(".line[aria-current]");
  if (marked) marked.scrollIntoView({ block: "start" });
  else if (byId("transcript") && !location.hash.startsWith("#line-")) goToTheEnd();
  if (location.hash === "#minutes" && byId("show-minutes")?.checkVisibility()) byId("minutes").showPopover();
}

open();
