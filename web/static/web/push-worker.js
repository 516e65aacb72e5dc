self.addEventListener("push", (event) => {
  const { title, body, url } = event.data.json();
  const options = { body, data: url, icon: "/static/web/logo.svg", tag: "switchboard", renotify: true };
  event.waitUntil(self.registration.showNotification(title, options));
});

self.addEventListener("notificationclick", (event) => {
  const path = new URL(event.notification.data || "/", self.location).pathname;
  event.notification.close();
  event.waitUntil(
    self.clients.matchAll({ type: "window", includeUncontrolled: true }).then((tabs) => {
      const open = tabs.find((tab) => new URL(tab.url).pathname === path);
      return open ? open.focus() : self.clients.openWindow(path);
    }),
  );
});

// A browser may replace its subscription. The new one is sent by the Settings page's own form.
self.addEventListener("pushsubscriptionchange", (event) => {
  const renew = async () => {
    const page = await (await fetch("/settings/")).text();
    const [, applicationServerKey, csrfmiddlewaretoken] = page.match(/id="push".*?data-key="(.*?)".*?value="(.*?)"/s);
    const subscription = await self.registration.pushManager.subscribe({ userVisibleOnly: true, applicationServerKey });
    const { endpoint, keys } = subscription.toJSON();
    await fetch("/settings/push/", { method: "POST", body: new URLSearchParams({ csrfmiddlewaretoken, endpoint, ...keys }) });
  };
  event.waitUntil(renew());
});
