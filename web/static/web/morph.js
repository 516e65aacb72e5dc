// Makes an element match the server's newer version in place, so that text, choices, focus and open folds survive.

const SET_BY_THE_PAGE = ["open", "style", "aria-busy", "aria-disabled"];

const idsIn = (node) => [node, ...(node.querySelectorAll?.("[id]") ?? [])].map((each) => each.getAttribute?.("id")).filter(Boolean);
const describe = (node, names) => [node.nodeName, ...names.map((name) => node.getAttribute?.(name))].join();
// A button, option or form with another purpose is another element, never an edit of this one.
const kindOf = (node) => describe(node, node.id ? ["id"] : ["class", "name", "action", ...(node.type === "hidden" ? [] : ["value"])]);

function hasTypedText(node) {
  return [...(node.querySelectorAll?.("textarea, input:is([type=text], :not([type]))") ?? [])].some((field) => field.value.trim());
}

/** For each of the fresh children, the current child that it is a version of. */
function pair(current, fresh) {
  const holders = new Map(current.flatMap((child) => idsIn(child).map((id) => [id, child])));
  const [pairs, free] = [new Map(), new Set(current)];
  const take = (child, match) => free.delete(match) && pairs.set(child, match);
  for (const child of fresh) {
    const sharing = idsIn(child).map((id) => holders.get(id));
    take(child, sharing.find((match) => free.has(match) && describe(match, ["id"]) === describe(child, ["id"])));
  }
  for (const child of fresh.filter((each) => !pairs.has(each))) {
    const kind = kindOf(child);
    take(child, [...free].find((match) => kindOf(match) === kind && !match.dataset?.outdated));
  }
  return [pairs, free];
}

/** A card that holds typed text stays, and says why. So does a refusal, which only the first page had. */
function remove(node) {
  if (node.role === "alert") return;
  if (!hasTypedText(node)) node.remove();
  else if (node.matches("article, form")) node.dataset.outdated = document.querySelector("main").dataset.outdatedNotice;
  else for (const child of [...node.childNodes]) remove(child);
}

function copyAttributes(element, fresh) {
  for (const name of new Set([...element.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (SET_BY_THE_PAGE.includes(name) || value === element.getAttribute(name)) continue;
    if (value === null) element.removeAttribute(name);
    else element.setAttribute(name, value);
  }
}

export function morph(node, fresh, isLeftAlone) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== fresh.data) node.data = fresh.data;
    return;
  }
  if (node.matches("textarea, [type=radio], [hx-preserve]") || isLeftAlone(node, fresh)) return;
  const chosen = node.selectedOptions?.[0];
  copyAttributes(node, fresh);
  const [pairs, gone] = pair([...node.childNodes], [...fresh.childNodes]);
  gone.forEach(remove);
  let next = node.firstChild;
  for (const child of fresh.childNodes) {
    const match = pairs.get(child);
    // Text makes way for an element, which would lose the focus if it were moved.
    while (gone.has(next) || (match instanceof Element && next instanceof CharacterData)) next = next.nextSibling;
    if (match && match === next) next = next.nextSibling;
    else node.insertBefore(match ?? document.importNode(child, true), next);
    if (match) morph(match, child, isLeftAlone);
  }
  if (chosen?.isConnected) chosen.selected = true;
}
