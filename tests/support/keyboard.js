// Watches the focus as a test presses Tab through a page.
() => {
  const CONTROLS = "a[href], button, input, select, textarea, summary, [hx-get]:not([hx-trigger], form), [role=button]";
  const reached = new Set();
  const faults = [];
  let passes = 0;
  // A live page may change when its socket opens, so what was seen until then no longer counts.
  document.addEventListener("refreshed", () => {
    reached.clear();
    faults.length = passes = 0;
  });
  const note = (fault, element) => faults.push([fault, element.outerHTML.slice(0, 150)]);

  // A hidden radio button shows its focus on its label, and the input of Django admin's picker on the whole picker.
  const drawnAs = (element) => [element.closest(".select2-selection") ?? element, ...(element.labels ?? []), ...element.children];
  const hasRing = (element) => getComputedStyle(element).outlineStyle !== "none";
  const isInView = (element) =>
    [...element.getClientRects()].some((box) =>
      [0.1, 0.5, 0.9].some((part) => {
        const [top, bottom] = [Math.max(box.top, 0), Math.min(box.bottom, innerHeight)];
        const [left, right] = [Math.max(box.left, 0), Math.min(box.right, innerWidth)];
        return element.contains(document.elementFromPoint(left + part * (right - left), top + part * (bottom - top)));
      }),
    );
  // Arrow keys move within a group of radio buttons, so Tab stops at only one.
  const sharesItsStop = (element) =>
    element.type === "radio" && [...reached].some((each) => each.name === element.name && each.form === element.form);

  const isOffered = (element) => element.checkVisibility({ visibilityProperty: true }) && !element.matches(":disabled, [aria-hidden=true]");

  // A pass that missed something may have begun halfway down, so it is followed by a second.
  function afterPass() {
    const missed = [...document.querySelectorAll(CONTROLS)].filter((each) => isOffered(each) && !reached.has(each) && !sharesItsStop(each));
    if (++passes < 2 && missed.length) return null;
    for (const element of missed) note("Tab does not reach it", element);
    return faults;
  }

  return {
    // Null until the whole page has been seen.
    afterTab() {
      const element = document.activeElement;
      if (element === document.body) return afterPass();
      if (!reached.has(element)) {
        if (!drawnAs(element).some(hasRing)) note("the focus does not show", element);
        if (!drawnAs(element).some(isInView)) element.scrollIntoView({ block: "center" });
        if (!drawnAs(element).some(isInView)) note("scrolling does not uncover it", element);
      }
      reached.add(element);
      return null;
    },
  };
};
