// Draws the page. Data goes in through textContent and attributes only, so it is never taken for markup.
const block = 100;
const parks = ["3,2", "4,2", "7,5", "7,6", "8,0", "10,3", "0,0"];
const stages = { coming: "Your car is on its way", riding: "Enjoy the ride", arrived: "You have arrived", cancelled: "Cancelled" };

const find = (selector) => document.querySelector(selector);
let regions = [];

function draw(parent, name, attributes, text = "") {
  const element = parent.appendChild(document.createElementNS(parent.namespaceURI, name));
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return element;
}

export function showTown(town, stepMs) {
  regions = town.regions;
  find("#car").style.transitionDuration = `${stepMs}ms`;
  for (let x = -1; x <= 12; x++) {
    for (let y = -1; y <= 7; y++) {
      const kind = parks.includes(`${x},${y}`) ? "park" : "";
      draw(find("#blocks"), "rect", { x: x * block + 8, y: y * block + 8, width: 84, height: 84, rx: 10, class: kind });
    }
  }
  for (const { name, at } of town.places) {
    const place = draw(find("#places"), "g", { transform: `translate(${at[0] * block} ${at[1] * block})`, "data-name": name });
    draw(place, "circle", { r: 12 });
    draw(place, "text", { y: -36 }, name);
    for (const select of document.querySelectorAll("select")) select.add(new Option(name));
  }
  find("[name=to]").selectedIndex = town.places.length - 1;
}

export function showStatus({ state, region }) {
  find("#status").hidden = false;
  find("#status").dataset.state = find("#state").textContent = state;
  find("#region").textContent = region ?? "";
}

/** The crossings that the car has passed after some steps, and then where it is. */
function way(trip, step) {
  const blocks = (Math.max(step, 0) / trip.steps) * (trip.route.length - 1);
  const passed = trip.route.slice(0, Math.floor(blocks) + 1);
  const [from, to] = [passed.at(-1), trip.route[Math.ceil(blocks)]];
  return [...passed, from.map((n, axis) => n + (to[axis] - n) * (blocks % 1))].map((at) => at.map((n) => n * block));
}

export function showTrip(trip) {
  const holder = trip.legs.at(-1).region;
  find("#trip").hidden = false;
  Object.assign(find("#trip").dataset, { stage: trip.stage, step: trip.step });
  find("#way").textContent = `${trip.from} → ${trip.to}`;
  find("#stage").textContent = stages[trip.stage];
  Object.assign(find("#progress"), { max: trip.steps, value: trip.step });
  find("#fare").textContent = (trip.fare / 100).toLocaleString("en", { style: "currency", currency: "EUR" });
  find("#holder").textContent = find("#victim").textContent = holder;
  find("#other").textContent = regions.find((name) => name !== holder) ?? holder;
  find("#share").href = `?follow=${trip.id}`;

  const events = trip.legs.map(({ region, step }, i) => [step, i ? `The session goes on in ${region}` : `Booked in ${region}`, i > 0]);
  if (trip.step >= trip.pickup) events.push([trip.pickup, `Picked up at ${trip.from}`]);
  if (trip.stage === "arrived") events.push([trip.steps, `Dropped off at ${trip.to}`]);
  find("#log").replaceChildren();
  for (const [, text, moved] of events.sort(([a], [b]) => a - b)) draw(find("#log"), "li", { class: moved ? "moved" : "" }, text);

  // The car glides to its new place, so the line behind it is a step short.
  const [x, y] = way(trip, trip.step).at(-1);
  find("#ahead").setAttribute("points", way(trip, trip.steps).join(" "));
  find("#behind").setAttribute("points", way(trip, trip.step === trip.steps ? trip.step : trip.step - 1).join(" "));
  find("#car").style.transform = `translate(${x}px, ${y}px)`;
  find("#car").setAttribute("visibility", "visible");
  for (const place of find("#places").children) place.classList.toggle("stop", [trip.from, trip.to].includes(place.dataset.name));
}

export function showRiding(riding) {
  find("#book").hidden = riding;
  find("#cancel").hidden = !riding;
}

export function showError(error) {
  find("#error").textContent = error?.message ?? "";
  find("#error").hidden = !error;
}

export function onBook(book) {
  const form = find("#book");
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    form.querySelector("button").disabled = true;
    showError(undefined);
    await book(new FormData(form)).catch(showError);
    form.querySelector("button").disabled = false;
  });
}

export function onCancel(cancel) {
  find("#cancel").addEventListener("click", cancel);
}
