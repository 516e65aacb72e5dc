// Every change that a page makes by itself goes through `holdStill`, so that a click lands on what it was aimed at.

const CONTROLS = "form button:not([type=button]), input:is([type=radio], [type=checkbox])";
const TARGETS = "a, button, summary, label, input, select, textarea";
const REACTION_MS = 1000;
const DOUBLE_CLICK_MS = 500;

const all = (selector) => [...document.querySelectorAll(selector)];
const topOf = (element) => element.getBoundingClientRect().top;
const main = document.querySelector("main");

export const isAtTheEnd = () => scrollY + innerHeight > document.documentElement.scrollHeight - 80;
export const goToTheEnd = () => scrollTo(0, document.documentElement.scrollHeight);

/** What a form acts on, such as a bundle's prompts. The other hidden fields only prevent forgeries and repeats. */
export function subjectOf(form) {
  const fields = [...form.querySelectorAll("[type=hidden]")].filter(({ name }) => !["csrfmiddlewaretoken", "key", "next"].includes(name));
  return [form.getAttribute("action"), ...fields.map(({ value }) => value)].join();
}

// The pointer

let mouse = null; // its position; a finger has none until it lands
let hovered = null;
let aimed = null;

const underMouse = () => mouse && document.elementFromPoint(...mouse);
const controlAt = (element) => element?.closest("label")?.control ?? element?.closest(CONTROLS);

/** What the mouse or the keyboard has reached and not yet pressed. */
export const aimedAt = () => [aimed, document.querySelector("button:focus-visible:not([role=switch])")].filter((each) => each?.isConnected && !each.form?.ariaBusy);

function followPointer({ type, pointerType, clientX, clientY, target }) {
  mouse = pointerType === "touch" || type === "pointerleave" ? null : [clientX, clientY];
  if (type === "pointerover") return; // a change of layout causes one too
  const reached = mouse && target.closest(TARGETS);
  if (reached === hovered) return;
  aimed = hovered = reached;
  document.dispatchEvent(new Event("aimed"));
}

for (const type of ["pointermove", "pointerover", "pointerleave"]) document.documentElement.addEventListener(type, followPointer);

// A control that is new or has moved is disabled until a person could have noticed.

const disabled = new Map();
let disabledAtPress = new Set();
let disabledAtTab = new Set();

function disable(control, milliseconds, isNew) {
  const state = { isNew: isNew || disabled.get(control)?.isNew };
  disabled.set(control, state);
  control.ariaDisabled = "true";
  setTimeout(() => {
    if (disabled.get(control) !== state) return;
    disabled.delete(control);
    control.ariaDisabled = null;
  }, milliseconds);
}

addEventListener("pointerdown", () => (disabledAtPress = new Set(disabled.keys())), true);
addEventListener("keydown", ({ key }) => key === "Tab" && (disabledAtTab = new Set(disabled.keys())), true);
addEventListener("click", (event) => {
  const control = controlAt(event.target);
  // No update moves the focus, so a key goes astray only if Tab lands on a control that has just appeared.
  const isByKey = !event.detail;
  if (isByKey ? disabled.get(control)?.isNew && disabledAtTab.has(control) : disabled.has(control) || disabledAtPress.has(control)) {
    event.preventDefault();
    event.stopPropagation();
  } else aimed = null;
}, true);

// The second half of a double click can land on the next page.
for (const control of all(".prompt button")) disable(control, DOUBLE_CLICK_MS, false);

// The place

function isInView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > Math.max(0, document.querySelector(".call-heading")?.getBoundingClientRect().bottom ?? 0) && top < innerHeight;
}

/** What must not move, most important first. Pinned parts do not scroll, so scrolling cannot hold them. */
function anchors() {
  const pointed = underMouse();
  const prompt = pointed?.closest(".prompt");
  const nearby = prompt || matchMedia("(any-pointer: coarse)").matches ? all(".prompt .decisions") : [];
  const typing = document.activeElement.closest("textarea, input");
  return [pointed?.closest(TARGETS), prompt && pointed, prompt, typing, ...nearby]
    .filter((each) => each && main.contains(each) && !each.closest(".call-heading, .dock, .pinned") && isInView(each));
}

/** Scrolls if it can, and adds room where the page is too short. */
function moveDown(element, pixels) {
  const wanted = topOf(element) + pixels;
  if (pixels < 0) main.style.minHeight = `${Math.max(main.offsetHeight, innerHeight - topOf(main) - pixels)}px`;
  scrollBy(0, topOf(element) - wanted);
  const [part, missing] = [element.closest("[data-live]") ?? main, wanted - topOf(element)];
  if (missing >= 1) part.style.paddingTop = `${parseFloat(getComputedStyle(part).paddingTop) + missing}px`;
}

function offerPromptAbove(prompt) {
  const button = document.getElementById("prompt-above");
  const observer = new IntersectionObserver(() => {
    button.hidden = !prompt.isConnected || topOf(prompt) >= 0;
    if (button.hidden) observer.disconnect();
  }, { rootMargin: "0px 0px 1000% 0px", threshold: [0, 1] });
  observer.observe(prompt);
  button.onclick = () => prompt.scrollIntoView({ block: "center" });
}

function stateOf(control) {
  const { top, left } = control.getBoundingClientRect();
  return { top, left, subject: control.form && subjectOf(control.form) };
}

/** Call it before a change, and what it returns straight after. One that a `link` asked for keeps the line being read. */
function holdStill(link) {
  const before = new Map(all(CONTROLS).map((control) => [control, stateOf(control)]));
  const [prompts, pointed] = [new Set(all(".prompt")), controlAt(underMouse())];
  const follows = !link?.closest(".older, .newer") && document.getElementById("transcript") && isAtTheEnd();
  const reading = follows ? [] : all(".lines > :is(article, p, details)[id]").filter(isInView);
  const places = [...(link ? [] : anchors()), ...reading].map((element) => [element, topOf(element)]);
  const scrolled = scrollY;

  const isNew = (control) => before.get(control)?.subject !== stateOf(control).subject;
  const hasMoved = (control) => ["top", "left"].some((edge) => Math.abs(before.get(control)[edge] - stateOf(control)[edge]) > 2);
  const hasChanged = (control) => isNew(control) || hasMoved(control);

  function newlyUnderMouse() {
    const control = controlAt(underMouse());
    return control?.matches(CONTROLS) && (control !== pointed || isNew(control)) && hasChanged(control) ? control : null;
  }

  return () => {
    for (const each of [main, ...all("[data-live]")]) each.style.paddingTop = each.style.minHeight = "";
    scrollTo(scrollX, scrolled);
    const [anchor, top] = places.find(([element]) => element.getClientRects().length) ?? [];
    if (anchor) moveDown(anchor, top - topOf(anchor));
    else if (follows) goToTheEnd();

    // A prompt stops short of a resting mouse.
    for (let step = 0; step < 25 && newlyUnderMouse()?.closest(".prompt"); step++) moveDown(newlyUnderMouse(), 4);
    for (const control of all(CONTROLS).filter(hasChanged)) disable(control, REACTION_MS, isNew(control));
    const above = all(".prompt").find((prompt) => !prompts.has(prompt) && topOf(prompt) < 0);
    if (above && !document.getElementById("transcript")) offerPromptAbove(above);
  };
}

// Links load older lines, files and excerpts through htmx.
document.addEventListener("htmx:beforeSwap", ({ detail }) => queueMicrotask(holdStill(detail.requestConfig.elt.closest("a"))));

export function steadily(change) {
  const restore = holdStill();
  change();
  restore();
}
