// The trip is a session, which the backend finds by this page's cookies. The backend copies it to the object trips/ID,
// and the page draws only what it reads there after a signal. So the rider and all who follow see the same.
import { Roskva } from "./roskva.js";
import * as view from "./view.js";

const query = new URLSearchParams(location.search);
const stepMs = Number(query.get("step_ms")) || 700;

/** Resolves with undefined if there is no trip. */
async function backend(method, path, body) {
  const response = await fetch(path, { method, body: body && new URLSearchParams(body) });
  if (!response.ok) throw new Error(await response.text());
  return response.status === 204 ? undefined : response.json();
}

const town = await backend("GET", "town");
view.showTown(town, stepMs);

let roskva;

function follow(trip) {
  roskva?.close();
  const client = (roskva = new Roskva({
    urls: town.urls,
    token: () => backend("POST", "token", { trip }),
    onError: (error) => view.showError(error.cause ?? error),
  }));
  client.onStatus((status) => status.state === "closed" || view.showStatus(status));
  client.watch(`trips/${trip}`, async ({ id, version }) => {
    const object = await client.get(id, { minVersion: version });
    if (object) view.showTrip(object.json());
  });
}

// A session is used serially, so one loop makes all of the trip's requests, and one tab at a time runs it.
let cancelled = false;

async function ride(trip) {
  follow(trip.id);
  view.showRiding(true);
  cancelled = false;
  await navigator.locks.request("trip", async () => {
    for (let over = false; !over; ) {
      await new Promise((resolve) => setTimeout(resolve, stepMs));
      try {
        const now = await (cancelled ? backend("DELETE", "trip") : backend("POST", "trip/drive"));
        over = !now || now.stage === "arrived" || now.stage === "cancelled";
        view.showError(undefined);
      } catch (error) {
        view.showError(error);
      }
    }
  });
  view.showRiding(false);
}

view.onBook(async (form) => void ride(await backend("POST", "trip", form)));
view.onCancel(() => (cancelled = true));

if (query.has("follow")) {
  follow(query.get("follow"));
} else {
  const trip = await backend("GET", "trip").catch(view.showError);
  if (trip) ride(trip);
  else view.showRiding(false);
}
