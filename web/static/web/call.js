// A call's page: it keeps the reader's place and draft, and sends its forms without leaving.

const byId = (id) => document.getElementById(id);
const composer = byId("composer");

// The reader's place. Browsers cannot keep it themselves, since a refresh replaces the lines that they anchor to.

const isAtTheEnd = () => scrollY + innerHeight > document.documentElement.scrollHeight - 80;
const goToTheEnd = () => scrollTo(0, document.documentElement.scrollHeight);
let place = null;
let wantsTheEnd = false;

function notePlace(mayFollow) {
  const top = Math.max(0, byId("call-heading")?.getBoundingClientRect().bottom ?? 0);
  const line = [...document.querySelectorAll(".lines > :is(article, p, details)[id]")].find((each) => each.getBoundingClientRect().bottom > top);
  const follows = mayFollow && byId("transcript") && (wantsTheEnd || isAtTheEnd());
  place = { id: line?.id, top: line?.getBoundingClientRect().top, follows };
}

function returnToPlace() {
  if (place?.follows) goToTheEnd();
  else if (byId(place?.id)) scrollBy(0, byId(place.id).getBoundingClientRect().top - place.top);
  place = null;
  offerTheEnd();
}

function offerTheEnd() {
  if (composer) byId("to-the-end").hidden = isAtTheEnd() || !byId("transcript");
}

document.addEventListener("refreshing", () => notePlace(true));
document.addEventListener("refreshed", () => {
  restoreChoices();
  returnToPlace();
  wantsTheEnd = false;
});
addEventListener("scroll", offerTheEnd, { passive: true });

// Links load older lines and artifacts through htmx.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const opener = byId("artifact").dataset.from;
  const isArtifact = detail.target.id === "artifact";
  notePlace(isArtifact);
  queueMicrotask(() => {
    returnToPlace();
    if (isArtifact) (document.querySelector(".pane") ?? byId(opener))?.focus({ preventScroll: true });
  });
});

// The draft, with its key: sending it again after a reload says it once. It lasts as long as the tab.

const FIELDS = ["text", "key", "audience", "agent"];
let draft = {};

function saveDraft() {
  draft = Object.fromEntries(FIELDS.map((name) => [name, composer.elements[name]?.value]));
  try {
    if (draft.text || byId("attached").children.length) sessionStorage.setItem(composer.dataset.draft, JSON.stringify(draft));
    else sessionStorage.removeItem(composer.dataset.draft);
  } catch {} // storage is full or forbidden, and the draft is still in its box
}

function restoreChoices() {
  if (draft.audience === "everyone" && byId("to-everyone")) byId("to-everyone").checked = true;
  for (const option of byId("own-agent")?.options ?? []) if (option.value === draft.agent) option.selected = true;
}

function restoreDraft() {
  try {
    draft = JSON.parse(sessionStorage.getItem(composer.dataset.draft)) ?? {};
  } catch {}
  if (!draft.key) return;
  for (const name of ["text", "key"]) composer.elements[name].value = draft[name];
  restoreChoices();
}

function clearDraft(sent, files) {
  const { text, key } = composer.elements;
  if (text.value.startsWith(sent)) text.value = text.value.slice(sent.length); // keeps what was typed meanwhile
  key.value = crypto.getRandomValues(new Uint32Array(4)).join("-");
  composer.dispatchEvent(new CustomEvent("sent", { detail: files }));
  saveDraft();
  if (byId("newest")) return byId("newest").click();
  wantsTheEnd = true;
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
  byId("outcome").textContent = outcome;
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
  if (!problem && form.elements.to) form.reset();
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
