// The latest event of each object and stream, from one connection to /v1/events.

import { keyOf } from "./format.js";

export class Store {
  objects = new Map();
  /** The streams that are not in sync. */
  brokenStreams = new Map();

  apply(event) {
    if (event.type === "status") {
      if (event.status === "NotFound") this.objects.delete(keyOf(event.object));
      else this.objects.set(keyOf(event.object), event);
    } else if (event.type === "stream") {
      const key = `${event.resource}/${event.namespace}/${event.name}`;
      if (event.state === "synced" || event.state === "missing") this.brokenStreams.delete(key);
      // The first of them says since when.
      else this.brokenStreams.set(key, { ...event, time: this.brokenStreams.get(key)?.time ?? event.time });
    }
  }
}
