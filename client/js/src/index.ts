export { Roskva } from "./client.js";
export { RoskvaError } from "./error.js";
export { sessionStore } from "./session-store.js";
export type * from "./types.js";
