import { fileURLToPath } from "node:url";

export default {
  test: {
    alias: { "#websocket": fileURLToPath(new URL("test/fake-socket.ts", import.meta.url)) },
    restoreMocks: true,
    unstubGlobals: true,
    testTimeout: 60_000,
  },
};
