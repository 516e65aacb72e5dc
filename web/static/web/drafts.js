// What was typed in a form outlives a sign-out, an expired form, an outage, a reload, or sending another form on its page.

const person = document.querySelector("meta[name=person]")?.content;
const STORE = "drafts";
const forms = () => [...document.querySelectorAll("form[method=post]:not([data-draft])")];
const addressOf = (form) => new URL(form.getAttribute("action") ?? "", location).pathname + (form.elements.about?.value ?? "");
const isTick = (field) => ["checkbox", "radio"].includes(field.type);
const nameOf = (field) => (isTick(field) ? `${field.name}=${field.value}` : field.name);
const isSnapshot = (field) => /(^|-)snapshot$/.test(field.name);
const edited = new WeakSet();
let sent; // the address of the form by which this page is being left

function read(field) {
  if (field.options) return [...field.selectedOptions].map((option) => [option.text, option.value]);
  return isTick(field) ? field.checked : field.value;
}

function write(field, value) {
  edited.add(field);
  if (!field.options) return (field[isTick(field) ? "checked" : "value"] = value);
  field.selectedIndex = -1;
  for (const [text, key] of value) {
    const option = [...field.options].find((each) => each.value === key) ?? field.appendChild(new Option(text, key));
    option.selected = true;
  }
}

function save() {
  const drafts = {};
  for (const form of forms()) {
    const fields = [...form.elements].filter((field) => field.name && !["password", "file"].includes(field.type));
    if (!fields.some((field) => edited.has(field))) continue;
    // A snapshot goes with the values that it was shown with, so that changes made meanwhile are still noticed.
    const kept = fields.some(isSnapshot) ? fields.filter((field) => isSnapshot(field) || !["hidden", "submit"].includes(field.type)) : fields.filter((field) => edited.has(field));
    drafts[addressOf(form)] = Object.fromEntries(kept.map((field) => [nameOf(field), read(field)]));
  }
  if (Object.keys(drafts).length) sessionStorage.setItem(STORE, JSON.stringify({ person, drafts, sent }));
}

function restore({ drafts }) {
  for (const form of forms()) {
    const draft = drafts[addressOf(form)];
    if (!draft) continue;
    for (const field of form.elements) if (nameOf(field) in draft) write(field, draft[nameOf(field)]);
    const notice = Object.assign(document.createElement("p"), { className: "notice warning", role: "status" });
    notice.textContent = document.querySelector("meta[name=person]").dataset.restored;
    form.prepend(notice);
    notice.scrollIntoView({ block: "center" });
    sessionStorage.removeItem(STORE);
  }
}

// The pages that interrupt are those with no menu: signing in, and errors. Any other page means that the form was
// sent, or was left on purpose.
try {
  const stored = JSON.parse(sessionStorage.getItem(STORE));
  if (!person || document.querySelector("main.entrance")) {
    if (stored) sessionStorage.setItem(STORE, JSON.stringify({ ...stored, interrupted: true }));
  } else {
    const isReload = performance.getEntriesByType("navigation")[0]?.type === "reload" && !stored?.sent;
    if ((stored?.interrupted || isReload) && stored?.person === person) restore(stored);
    else {
      sessionStorage.removeItem(STORE);
      if (stored?.sent && stored.person === person) restore({ drafts: { ...stored.drafts, [stored.sent]: null } });
    }
    addEventListener("submit", (event) => event.defaultPrevented || (sent = addressOf(event.target)));
    document.addEventListener("input", ({ target }) => edited.add(target));
    addEventListener("pagehide", save);
  }
} catch {} // storage is forbidden

// Back, from the page that follows a refused form, must not ask to send that form again.
if (location.pathname.endsWith("/decide/") && !document.querySelector("main.entrance")) history.replaceState(null, "", "/");

// A refused form may be far down its page.
document.querySelector("main :is(.errorlist, .notice.error[role=alert]:not([hidden]))")?.scrollIntoView({ block: "center" });
