import type { Store } from "./types.js";

/**
 * A store for a browser tab, which lasts through reloads. The state lies in `sessionStorage` only between two pages:
 * a duplicated tab gets a copy of that, and must not get this tab's client token with it.
 */
export function sessionStore(key = "roskva"): Store {
  let state: string | undefined;
  let leaving = false;
  const write = () => {
    if (leaving && state !== undefined) sessionStorage.setItem(key, state);
  };
  addEventListener("pagehide", () => {
    leaving = true;
    write();
  });
  // The page is back from the browser's back/forward cache, and its client with it.
  addEventListener("pageshow", () => {
    if (leaving) sessionStorage.removeItem(key);
    leaving = false;
  });
  return {
    load() {
      state ??= sessionStorage.getItem(key) ?? undefined;
      sessionStorage.removeItem(key);
      return state;
    },
    save(next) {
      state = next;
      write();
    },
  };
}
