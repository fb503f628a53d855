// Draws the page. What users wrote goes in through textContent only, so it is never taken for markup.
const stages = [
  { name: "new", action: "Start", next: "cooking" },
  { name: "cooking", action: "Done", next: "ready" },
  { name: "ready", action: "Hand over" },
];

const find = (selector) => document.querySelector(selector);

export function showStatus({ state, region }) {
  find("#status").dataset.state = find("#state").textContent = state;
  find("#region").textContent = region ?? "";
  if (region) find("#victim").textContent = region;
}

export function showRegions(names) {
  for (const name of names) {
    const href = `?${new URLSearchParams({ region: name })}`;
    find("#windows").append(Object.assign(document.createElement("a"), { href, target: "_blank", textContent: `in ${name}` }));
  }
}

/** advance is called with the next stage, or with none after the last. */
export function showOrder(number, order, version, advance) {
  const stage = stages.find(({ name }) => name === order.stage) ?? stages[0];
  const card = find("#order").content.firstElementChild.cloneNode(true);
  card.dataset.number = number;
  card.querySelector(".number").textContent = `#${number}`;
  card.querySelector(".item").textContent = order.item ?? "(no item)";
  card.querySelector(".version").textContent = `version ${version}`;
  const button = card.querySelector("button");
  button.textContent = stage.action;
  button.addEventListener("click", () => act(button, () => advance(stage.next)));

  removeOrder(number);
  const column = find(`[data-stage="${stage.name}"]`);
  column.insertBefore(card, [...column.children].find((other) => Number(other.dataset.number) > number) ?? null);
}

export function removeOrder(number) {
  find(`[data-number="${number}"]`)?.remove();
}

export function onNewOrder(add) {
  const form = find("#new");
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    act(form.querySelector("button"), () => add(new FormData(form).get("item")).then(() => form.reset()));
  });
}

async function act(button, write) {
  const notice = find("#error");
  button.disabled = notice.hidden = true;
  try {
    await write();
  } catch (error) {
    notice.textContent = error.code === "precondition_failed" ? "Someone else changed that order first." : error.message;
    notice.hidden = false;
  } finally {
    button.disabled = false;
  }
}
