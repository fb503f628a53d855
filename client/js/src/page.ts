export interface PageEvents {
  online(): void;
  offline(): void;
  visible(): void;
  leaving(): void;
}

/** Passes on what a browser says of its page and its network, until signal aborts. Elsewhere it does nothing. */
export function followPage(events: PageEvents, signal: AbortSignal): void {
  if (typeof addEventListener !== "function") return;
  addEventListener("online", events.online, { signal });
  addEventListener("offline", events.offline, { signal });
  addEventListener("pagehide", events.leaving, { signal });
  if (typeof document === "undefined") return;
  document.addEventListener("visibilitychange", () => document.hidden || events.visible(), { signal });
}
