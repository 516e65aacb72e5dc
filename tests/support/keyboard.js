// Watches the focus as a test presses Tab through a page.
() => {
  const CONTROLS = "a[href], button, input, select, textarea, summary, [hx-get]:not([hx-trigger]), [role=button]";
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

  function withUnreached() {
    for (const element of document.querySelectorAll(CONTROLS)) {
      const isOffered = element.checkVisibility({ visibilityProperty: true }) && !element.matches(":disabled, [aria-hidden=true]");
      if (isOffered && !reached.has(element) && !sharesItsStop(element)) note("Tab does not reach it", element);
    }
    return faults;
  }

  return {
    // Null until the focus has left the page twice, since the first pass may have begun halfway down.
    afterTab() {
      const element = document.activeElement;
      if (element === document.body) return ++passes > 1 ? withUnreached() : null;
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
