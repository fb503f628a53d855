// Stands in for "#websocket". The test plays the server.
import type { Socket, SocketEvents } from "../src/socket.js";

export interface Frame {
  type: string;
  objects?: Record<string, number | null>;
  [field: string]: unknown;
}

export const sockets: FakeSocket[] = [];

export class FakeSocket implements Socket {
  readonly dialedAt = Date.now();
  dropped = false;
  #sent: Frame[] = [];

  constructor(
    readonly url: string,
    readonly events: SocketEvents,
  ) {}

  send(text: string): void {
    this.#sent.push(JSON.parse(text));
  }

  drop(): void {
    this.dropped = true;
  }

  /** The frames that the client has sent since the last call. */
  take(): Frame[] {
    return this.#sent.splice(0);
  }
}

export function dial(url: string, events: SocketEvents): Socket {
  const socket = new FakeSocket(url, events);
  sockets.push(socket);
  return socket;
}
