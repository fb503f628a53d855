// Runs before the page's own scripts, and notes what the page does on the network.
globalThis.spy = { sockets: [], replies: [] };

globalThis.WebSocket = class extends WebSocket {
  constructor(url) {
    super(url);
    this.sent = [];
    this.received = [];
    this.addEventListener("message", ({ data }) => this.received.push(JSON.parse(data).type));
    spy.sockets.push(this);
  }

  send(text) {
    this.sent.push(JSON.parse(text).type);
    super.send(text);
  }
};

const plainFetch = fetch;
globalThis.fetch = async (url, init) => {
  const response = await plainFetch(url, init);
  spy.replies.push(`${init?.method} ${new URL(url, location).origin} ${response.type} ${response.status}`);
  return response;
};
