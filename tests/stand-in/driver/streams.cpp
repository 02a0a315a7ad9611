// Streams and events. Work is put off until something waits for it.
#include <deque>

#include "driver.h"

struct Stream {
  Context* context;
  std::deque<std::function<void()>> work;
  size_t queued = 0, done = 0;

  void run_until(size_t goal) {
    for (; done < goal; done++) {
      work.front()();
      work.pop_front();
    }
  }
};

struct Event {
  Context* context;
  Stream* stream;
  size_t position;
};

namespace {
template <class Resource>
Resource& here(Resource* resource) {
  require(resource->context == current_context(), "a stream or event was used in another context");
  return *resource;
}
}  // namespace

void enqueue(Stream* stream, std::function<void()> work) {
  if (!stream) return work();
  here(stream).work.push_back(std::move(work));
  stream->queued++;
}

API cuStreamCreate(Stream** stream, unsigned is_non_blocking) {
  CALL();
  if (!is_non_blocking) count("blocking streams made");
  *stream = new Stream{current_context(), {}};
  count("live streams");
  return kSuccess;
}

API cuStreamDestroy_v2(Stream* stream) {
  CLEANUP_CALL();
  require(here(stream).work.empty(), "a stream was destroyed with work that nothing waited for");
  delete stream;
  count("live streams", -1);
  return injected;
}

// GStreamer 1.22 asks for it by its old name.
API cuStreamDestroy(Stream* stream) { return cuStreamDestroy_v2(stream); }

API cuStreamSynchronize(Stream* stream) {
  CLEANUP_CALL();
  note_call_unsafe_in_capture();
  if (stream) here(stream).run_until(stream->queued);
  return injected;
}

API cuEventCreate(Event** event, unsigned) {
  CALL();
  *event = new Event{current_context(), nullptr, 0};
  count("live events");
  return kSuccess;
}

API cuEventDestroy_v2(Event* event) {
  CLEANUP_CALL();
  delete &here(event);
  count("live events", -1);
  return injected;
}

API cuEventRecord(Event* event, Stream* stream) {
  CALL();
  if (!stream) count("waits for the default stream");
  here(event).stream = stream ? &here(stream) : nullptr;
  event->position = stream ? stream->queued : 0;
  return kSuccess;
}

API cuStreamWaitEvent(Stream* stream, Event* event, unsigned) {
  CALL();
  if (event->stream) enqueue(stream, [record = here(event)] { record.stream->run_until(record.position); });
  return kSuccess;
}

// The default stream's work is done at once, and nothing else is asked of this.
API cuCtxSynchronize() { return kSuccess; }
