import type { Socket, SocketEvents } from "./socket.js";

/** Opens the platform's own WebSocket. */
export function dial(url: string, events: SocketEvents): Socket {
  const socket = new WebSocket(url);
  const listening = new AbortController();
  const options = { signal: listening.signal };
  socket.addEventListener("open", () => events.open(), options);
  socket.addEventListener("message", (event) => events.text(String(event.data)), options);
  socket.addEventListener("close", () => events.close(), options);
  return {
    send: (text) => socket.send(text),
    drop() {
      listening.abort();
      socket.close();
    },
  };
}
