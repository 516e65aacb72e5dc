self.addEventListener("push", (event) => {
  const { title, body } = event.data.json();
  const options = { body, icon: "/static/web/logo.svg", tag: "switchboard", renotify: true };
  event.waitUntil(self.registration.showNotification(title, options));
});

self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(
    self.clients.matchAll({ type: "window", includeUncontrolled: true }).then((tabs) => {
      const inbox = tabs.find((tab) => new URL(tab.url).pathname === "/");
      return inbox ? inbox.focus() : self.clients.openWindow("/");
    }),
  );
});
