// Four neighbouring 8-bit samples of a component, as the bytes of a word.
#pragma once
#include "samples.h"

// Calls `body` with a function that loads the four from an `x` that divides by 4, given their first's address. Returns
// false instead if no single load could get them. It loads whole pixels, other components and all.
template <class Body>
DEVICE bool with_quad_loader(const Component& frame, Body body) {
  const unsigned offset = u32(u64(frame.first)) & (frame.pixel_bytes - 1);
  if (frame.pixel_bytes == 3 || ((u32(u64(frame.first)) - offset) | frame.stride) & (4 * frame.pixel_bytes - 1)) return false;
  const auto pixels = [=](const u8* first, auto& words) { fetch_words(reinterpret_cast<const u32*>(first - offset), words); };
  if (frame.pixel_bytes == 1) {
    body([](const u8* first) { return fetch_word(reinterpret_cast<const u32*>(first)); }, Constant<1>());
  } else if (frame.pixel_bytes == 2) {
    body([=](const u8* first) {
      u32 words[2];
      pixels(first, words);
      return permute(words[0], words[1], 0x6420 + offset * 0x1111);
    }, Constant<2>());
  } else {
    body([=](const u8* first) {
      u32 words[4];
      pixels(first, words);
      const unsigned selector = 0x40 + offset * 0x11;
      return permute(permute(words[0], words[1], selector), permute(words[2], words[3], selector), 0x5410);
    }, Constant<4>());
  }
  return true;
}

// Whether four lie in one aligned word.
DEVICE bool has_words(const Component& frame) { return frame.pixel_bytes == 1 && (u32(u64(frame.first)) | frame.stride) % 4 == 0; }
