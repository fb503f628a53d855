// Each order is an object, kitchen/orders/N, and kitchen/orders lists the open ones. The page never draws what it
// has written: it draws only what it reads after a signal, so all windows show the same.
import { Roskva } from "./roskva.js";
import * as view from "./view.js";

const list = "kitchen/orders";
const orderId = (number) => `${list}/${number}`;
const samples = [
  { item: "Cardamom buns, half a dozen", stage: "new" },
  { item: "Fish soup with rye bread", stage: "cooking" },
  { item: "Meatballs, extra lingonberries", stage: "cooking" },
  { item: "Two flat whites", stage: "ready" },
];

async function backend(path, init) {
  const response = await fetch(path, init);
  if (!response.ok) throw new Error(`${path} answered with status ${response.status}`);
  return response;
}

const regions = await (await backend(`regions${location.search}`)).json();
const roskva = new Roskva({
  urls: regions.flatMap((region) => region.urls),
  token: async () => (await backend("token", { method: "POST" })).text(),
});
view.showRegions(regions.map((region) => region.name));
roskva.onStatus(view.showStatus);

// One function serves the first load, each change, and the way back from any fault. If the read fails, the
// library calls it again.
function follow(id, show) {
  const read = async ({ version }) => show(await roskva.get(id, { minVersion: version }));
  return roskva.watch(id, read, { ownWrites: true });
}

// Anyone with a shell can put any bytes there.
function parse(object) {
  try {
    return object?.json() ?? {};
  } catch {
    return { item: object.text() };
  }
}

const open = new Map();

follow(list, async (object) => {
  const numbers = openNumbers(parse(object));
  for (const [number, unwatch] of open) {
    if (numbers.includes(number)) continue;
    unwatch();
    open.delete(number);
    view.removeOrder(number);
  }
  for (const number of numbers) {
    if (open.has(number)) continue;
    const unwatch = follow(orderId(number), (order) => showOrder(number, order));
    open.set(number, unwatch);
  }
  if (!object) await addOrders(samples, { onlyAtFirst: true });
});

function openNumbers(orders) {
  return Array.isArray(orders?.open) ? orders.open.filter(Number.isInteger) : [];
}

function showOrder(number, object) {
  if (!object || !open.has(number)) return view.removeOrder(number);
  const order = parse(object);
  view.showOrder(number, order, object.version, (stage) =>
    stage
      ? roskva.put(object.id, JSON.stringify({ ...order, stage }), { ifMatch: object.version })
      : closeOrder(number),
  );
}

// A transaction, so that two windows never give out the same number.
function addOrders(orders, { onlyAtFirst = false } = {}) {
  return roskva.txn(async (tx) => {
    const before = await tx.get(list);
    if (before && onlyAtFirst) return;
    const after = { last: Number(before?.last) || 0, open: openNumbers(before) };
    for (const order of orders) {
      after.open.push(++after.last);
      tx.put(orderId(after.last), order);
    }
    tx.put(list, after);
  });
}

function closeOrder(number) {
  return roskva.txn(async (tx) => {
    const before = await tx.get(list);
    tx.put(list, { ...before, open: openNumbers(before).filter((other) => other !== number) });
    tx.delete(orderId(number));
  });
}

view.onNewOrder((item) => addOrders([{ item, stage: "new" }]));
