// Lets the trips page drive only as many steps as the test allows, and counts the backend's failures.
{
  const send = fetch;
  let allowed = 0;
  let wake = () => {};
  window.meter = {
    failures: 0,
    allow(steps) {
      allowed += steps;
      wake();
    },
  };
  window.fetch = async (url, init) => {
    if (url === "trip/drive") {
      while (allowed === 0) await new Promise((resolve) => (wake = resolve));
      allowed--;
    }
    const response = await send(url, init);
    if (!/^https?:/.test(url) && !response.ok) meter.failures++;
    return response;
  };
}
