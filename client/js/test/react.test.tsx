// @vitest-environment happy-dom
import { readFileSync } from "node:fs";
import { QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { act, cleanup, renderHook } from "@testing-library/react";
import { StrictMode, type ReactNode } from "react";
import { renderToString } from "react-dom/server";
import { afterEach, expect, test, vi } from "vitest";
import type { Roskva } from "../src/index.js";
import { RoskvaProvider, useRoskva } from "../src/react.js";
import { useLiveQuery } from "./recipe.js";
import { accept, confirm, later, notify, outcome, pass, say, serve, start, written } from "./rig.js";

vi.stubGlobal("IS_REACT_ACT_ENVIRONMENT", true);
afterEach(cleanup);

function within(client: Roskva) {
  const queries = new QueryClient({ defaultOptions: { queries: { retry: false } } });
  return {
    reactStrictMode: true,
    wrapper: ({ children }: { children: ReactNode }) => (
      <StrictMode>
        <RoskvaProvider client={client}>
          <QueryClientProvider client={queries}>{children}</QueryClientProvider>
        </RoskvaProvider>
      </StrictMode>
    ),
  };
}

test("under StrictMode the hook registers once, calls the latest refetch once a signal, and follows its id", async () => {
  const { client } = start();
  const socket = await accept();
  socket.take();
  const heard: string[] = [];
  const { result, rerender, unmount } = renderHook(
    ({ id, name }) => useRoskva(id, ({ version }) => heard.push(`${name} ${version}`)),
    { ...within(client), initialProps: { id: "a" as string | null, name: "first" } },
  );
  expect(await confirm(socket)).toEqual([{ type: "register", objects: { a: null } }]);
  await say(socket, notify({ a: 1 }));
  rerender({ id: "a", name: "second" });
  await say(socket, notify({ a: 2 }));
  expect([heard, socket.take()]).toEqual([["first 1", "second 2"], []]);

  expect(result.current).toEqual({ state: "live", region: "east" });
  await act(() => say(socket, { type: "stale", stale: true }));
  expect(result.current.state).toBe("stale");

  rerender({ id: null, name: "second" });
  expect(await confirm(socket)).toEqual([{ type: "unregister", ids: ["a"] }]);
  rerender({ id: "b", name: "second" });
  expect(await confirm(socket)).toEqual([{ type: "register", objects: { b: null } }]);
  unmount();
  expect(await confirm(socket)).toEqual([{ type: "unregister", ids: ["b"] }]);
});

test("a component that mounts later refetches once, and hears of the client's own write", async () => {
  const { client, watch } = start();
  watch("a", { version: 1 });
  await confirm(await accept());
  const heard: unknown[] = [];
  renderHook(() => useRoskva("a", ({ version }) => heard.push(version)), within(client));
  await pass();
  serve(() => written(2));
  await outcome(client.put("a", "x"));
  expect(heard).toEqual([1, 2]);
});

function State() {
  return useRoskva("a", () => {}).state;
}

test("it renders on a server, and names a missing provider", () => {
  const page = (
    <RoskvaProvider client={start().client}>
      <State />
    </RoskvaProvider>
  );
  expect(renderToString(page)).toBe("connecting");
  expect(() => renderToString(<State />)).toThrow("RoskvaProvider");
});

test("the TanStack Query recipe ends current after a change during the first load, and after a failed load", async () => {
  const { client } = start();
  const socket = await accept();
  const first = later<string>();
  const load = vi.fn<() => Promise<string>>(() => first.promise);
  const { result } = renderHook(() => useLiveQuery("a", load).data, within(client));
  await confirm(socket);

  load.mockResolvedValue("second");
  await act(() => say(socket, notify({ a: 2 })));
  first.resolve("first");
  await act(() => pass(1000));
  expect(result.current).toBe("second");

  load.mockRejectedValueOnce(new Error("502")).mockResolvedValue("third");
  await act(() => say(socket, notify({ a: 3 })));
  await act(() => pass(1000));
  expect(result.current).toBe("third");
});

test("the manual shows that recipe", () => {
  const [, recipe] = readFileSync("test/recipe.ts", "utf8").split("rest of this file.\n");
  expect(readFileSync("../../docs/typescript.md", "utf8")).toContain(recipe);
});
