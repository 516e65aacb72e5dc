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
