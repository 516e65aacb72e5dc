// Offers the device's own time zone, so that few people need the list.

const list = document.querySelector("[data-use-device]");
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;

if (zone && list.value !== zone) {
  const button = Object.assign(document.createElement("button"), { type: "button", className: "link small beside-field" });
  button.textContent = list.dataset.useDevice;
  button.addEventListener("click", () => {
    if (![...list.options].some((option) => option.value === zone)) list.add(new Option(zone, zone), 0);
    list.value = zone;
    list.dispatchEvent(new Event("input", { bubbles: true }));
    list.focus();
  });
  list.after(button);
}
