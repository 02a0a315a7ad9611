#!/usr/bin/env bash
# Sourced by the scripts that build for other machines, from the repository's root.

# JetPack 4.6's.
readonly oldest_glibc=2.27
readonly arm_root=$PWD/target/arm64-root

# Unpacks Debian's GStreamer for arm64, to link against and to run under qemu.
make_arm_root() {
  [[ -e $arm_root/complete ]] && return
  echo "Unpacking Debian's arm64 GStreamer into $arm_root" >&2
  rm -rf "$arm_root"
  mmdebstrap --quiet --variant=extract --architectures=arm64 \
    --include=libgstreamer-plugins-base1.0-dev,gstreamer1.0-plugins-base,gstreamer1.0-tools \
    bookworm "$arm_root"
  touch "$arm_root/complete"
}

# Takes x86_64 or aarch64. Sets $rust_target and $zig_target, and pkg-config's environment.
prepare_cross_build() {
  [[ $1 == x86_64 || $1 == aarch64 ]] || { echo "$1 is neither x86_64 nor aarch64" >&2 && exit 2; }
  scripts/setup package >&2
  export PATH=$PWD/target/venv/bin:$PATH
  rust_target=$1-unknown-linux-gnu
  # shellcheck disable=SC2034  # for the caller
  zig_target=$rust_target.$oldest_glibc
  [[ -d $(rustc --print target-libdir --target "$rust_target") ]] || rustup target add "$rust_target"

  if [[ $1 != "$(uname -m)" ]]; then
    [[ $1 == aarch64 ]] || { echo "Build for x86_64 on an x86_64 machine" >&2 && exit 2; }
    make_arm_root
    export PKG_CONFIG_SYSROOT_DIR_aarch64_unknown_linux_gnu=$arm_root
    export PKG_CONFIG_LIBDIR_aarch64_unknown_linux_gnu=$arm_root/usr/lib/aarch64-linux-gnu/pkgconfig:$arm_root/usr/share/pkgconfig
  else
    # zig does not look in the system's own folder.
    export "CARGO_TARGET_${1^^}_UNKNOWN_LINUX_GNU_RUSTFLAGS=-L$(pkg-config --variable=libdir gstreamer-1.0)"
  fi
}
