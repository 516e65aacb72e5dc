// Django admin works without this. It adds ticking every row, copying every link, and labels that Django leaves out.

const all = (selector) => [...document.querySelectorAll(selector)];
const ticks = all(".action-select");
const everyPage = document.querySelector("[name=select_across]");

for (const toggle of all("#action-toggle, [name=select_across]")) {
  toggle.hidden = false;
  toggle.addEventListener("change", () => ticks.forEach((tick) => (tick.checked = toggle.checked)));
}

document.addEventListener("change", () => {
  if (everyPage && !ticks.every((tick) => tick.checked)) everyPage.checked = false;
});

const titles = all("#result_list thead th").map((title) => title.textContent.trim());
for (const cell of all("#result_list td:not(.action-checkbox)")) cell.dataset.title = titles[cell.cellIndex];

// The clipboard API needs HTTPS or localhost. Elsewhere there is the download.
for (const button of navigator.clipboard ? all("[data-copy-links]") : []) {
  const label = button.textContent;
  button.hidden = false;
  button.addEventListener("click", async () => {
    const lines = all("[data-email]").map((row) => `${row.dataset.email}\t${row.querySelector("code").textContent}`);
    await navigator.clipboard.writeText(lines.join("\n"));
    button.textContent = button.dataset.copyLinks;
    setTimeout(() => (button.textContent = label), 1500);
  });
}

// Select2 hides the select that has the label, and gives its own controls none.
function labelAutocompletes() {
  for (const control of all(".field .select2-selection, .field .select2-search__field, .field [role=textbox]")) {
    control.removeAttribute("aria-labelledby");
    control.setAttribute("aria-label", control.closest(".field").querySelector("label").textContent);
  }
}
for (const form of all("#project_form")) {
  new MutationObserver(labelAutocompletes).observe(form, { childList: true, subtree: true });
  labelAutocompletes();
}
