import {
  createContext,
  createElement,
  useCallback,
  useContext,
  useEffect,
  useRef,
  useSyncExternalStore,
  type ReactElement,
  type ReactNode,
} from "react";
import type { Roskva } from "./client.js";
import type { Listener, Status, WatchOptions } from "./types.js";

const context = createContext<Roskva | undefined>(undefined);
const onServer: Status = { state: "connecting", region: undefined };

/** Gives the components below it their client. */
export function RoskvaProvider(props: { client: Roskva; children?: ReactNode }): ReactElement {
  return createElement(context.Provider, { value: props.client }, props.children);
}

/**
 * Calls refetch once the component has mounted, and whenever the object is to be read again, and returns the
 * client's status. With no id it watches nothing. It hears of the client's own writes, since another component may
 * have made them. `version` counts only when the watch begins.
 */
export function useRoskva(id: string | null | undefined, refetch: Listener, options: WatchOptions = {}): Status {
  const client = useContext(context);
  if (!client) throw new Error("useRoskva has no client; put a <RoskvaProvider client={…}> above this component");

  const latest = useRef({ refetch, options });
  useEffect(() => {
    latest.current = { refetch, options };
  });
  useEffect(() => {
    if (id === null || id === undefined || client.status.state === "closed") return undefined;
    const { version = null, ownWrites = true, onRefused } = latest.current.options;
    return client.watch(id, (signal) => latest.current.refetch(signal), {
      version,
      ownWrites,
      onRefused: onRefused && ((error) => latest.current.options.onRefused?.(error)),
    });
  }, [client, id]);

  const subscribe = useCallback((changed: () => void) => client.onStatus(changed), [client]);
  return useSyncExternalStore(
    subscribe,
    () => client.status,
    () => onServer,
  );
}
