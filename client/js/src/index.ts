export { Roskva } from "./client.js";
export { RoskvaError } from "./error.js";
export type { Objects } from "./object-calls.js";
export type { Session } from "./session.js";
export { sessionStore } from "./session-store.js";
export type * from "./types.js";
