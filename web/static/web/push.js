// Fills the notifications form with this browser's push subscription, then sends it.

const form = document.getElementById("push");

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    if ((await Notification.requestPermission()) !== "granted") throw new Error("not permitted");
    const registration = await navigator.serviceWorker.register(form.dataset.worker);
    const worker = registration.installing ?? registration.waiting;
    while (worker && !registration.active) await new Promise((next) => (worker.onstatechange = next));
    await (await registration.pushManager.getSubscription())?.unsubscribe();
    const options = { userVisibleOnly: true, applicationServerKey: form.dataset.key };
    const { endpoint, keys } = (await registration.pushManager.subscribe(options)).toJSON();
    for (const [name, value] of Object.entries({ endpoint, ...keys })) form.elements[name].value = value;
    form.submit();
  } catch {
    document.getElementById("push-problem").hidden = false;
  }
});
