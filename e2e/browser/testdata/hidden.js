// Makes the tab look hidden, and fires its timers only together, every 5 seconds. Chromium does that once a minute,
// but only after minutes out of sight, which is too long for a test.
{
  const plainTimeout = setTimeout;
  const timers = new Map();
  let next = 0;

  globalThis.wakeUps = 0;
  Object.defineProperty(document, "hidden", { get: () => true });
  Object.defineProperty(document, "visibilityState", { get: () => "hidden" });
  globalThis.setTimeout = (run, ms = 0) => (timers.set(++next, { run, at: Date.now() + ms }), next);
  globalThis.clearTimeout = (id) => timers.delete(id);

  const wake = () => {
    wakeUps++;
    for (const [id, { run, at }] of [...timers]) if (at <= Date.now() && timers.delete(id)) run();
    plainTimeout(wake, 5000);
  };
  plainTimeout(wake, 5000);
}
