import { expect, test } from "vitest";
import { accept, confirm, later, notify, outcome, pass, problem, say, serve, start, written } from "./rig.js";

/** A client that holds "a" at version 1, and whose writes wait for the test's reply. */
async function writer() {
  const { client, watch } = start();
  const heard = watch("a", { version: 1 });
  const all = watch("a", { version: 1, ownWrites: true });
  const socket = await accept();
  await confirm(socket);
  const reply = later<Response>();
  serve(() => reply.promise);
  const finish = (write: Promise<unknown>, response: Response) => {
    reply.resolve(response);
    return outcome(write);
  };
  return { client, socket, heard, all, finish };
}

test("a signal that comes before the write's reply is suppressed", async () => {
  const { client, socket, heard, all, finish } = await writer();
  const write = client.put("a", "mine");
  await say(socket, notify({ a: 2 }));
  await finish(write, written(2));
  expect([heard, all, socket.take()]).toEqual([[], [2], []]);
});

test("after the reply, neither its signal nor an older one is heard, but a stranded write is", async () => {
  const { client, socket, heard, all, finish } = await writer();
  await finish(client.delete("a"), written(3));
  await say(socket, notify({ a: 2 }));
  expect(await confirm(socket)).toEqual([{ type: "register", objects: { a: 3 } }]);
  await say(socket, notify({ a: 3 }));
  expect([heard, all]).toEqual([[], [3]]);
  await say(socket, notify({}, { unknown: ["a"] }));
  expect(heard).toEqual([null]);
});

test.each([
  ["succeeds", () => written(2)],
  ["fails", () => problem(412, "precondition_failed")],
])("another writer's later change is heard when the write %s", async (_, reply) => {
  const { client, socket, heard, finish } = await writer();
  const write = client.put("a", "mine");
  await say(socket, notify({ a: 3 }));
  await finish(write, reply());
  expect(heard).toEqual([3]);
});

test("a commit is suppressed, and a publish is not", async () => {
  const { client, socket, heard, finish } = await writer();
  const write = client.commit({ put: { a: 1 } });
  await say(socket, notify({ a: 2 }));
  await finish(write, Response.json({ versions: { a: 2 } }));
  serve(() => Response.json({ versions: { a: 3 } }));
  await outcome(client.publish(["a"]));
  await say(socket, notify({ a: 3 }));
  await pass();
  expect(heard).toEqual([3]);
});

test("writes that begin after a signal do not hold it back", async () => {
  const { client, socket, heard } = await writer();
  const replies = [later<Response>(), later<Response>()];
  serve((_, count) => replies[count - 1]?.promise ?? written(9));
  const first = client.put("a", "mine", { ifMatch: 1 }).catch(() => {});
  await say(socket, notify({ a: 2 }));
  client.put("a", "mine", { ifMatch: 1 }).catch(() => {});
  await say(socket, notify({ a: 3 }));
  replies[0]?.resolve(problem(412, "precondition_failed"));
  await outcome(first);
  expect(heard).toEqual([3]);
});

test("writes that overlap are all suppressed", async () => {
  const { client, socket, heard } = await writer();
  const replies = [later<Response>(), later<Response>()];
  serve((_, count) => replies[count - 1]?.promise ?? written(9));
  const writes = [];
  for (const version of [2, 3]) {
    writes.push(client.put("a", "mine"));
    await say(socket, notify({ a: version }));
  }
  for (const [i, write] of writes.entries()) {
    replies[i]?.resolve(written(2 + i));
    await outcome(write);
  }
  expect(heard).toEqual([]);
});
