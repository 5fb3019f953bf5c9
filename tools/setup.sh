# shellcheck shell=bash
# Finds or installs what the project needs, and builds it. Sourced, with $root set. Nothing here
# writes to standard output or reads standard input.
: "${root:?}"

# Runs a command, and shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1 </dev/null) || {
    printf '%s\n' "$output" >&2
    return 1
  }
}

# conda_environment FOLDER FILE: makes FOLDER from FILE, unless it is up to date. Returns 2 if
# there is nothing to make it with.
conda_environment() {
  cmp -s "$2" "$1/.made-from" && return
  local tool
  tool=$(type -P micromamba || type -P mamba || type -P conda) || return 2
  echo "Installing ${2#"$root/"} into ${1#"$root/"}/, which takes a few minutes once." >&2
  rm -rf "$1"
  if [[ $tool == */micromamba ]]; then
    quietly "$tool" create --yes --prefix "$1" --file "$2" || exit
  else
    CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true quietly "$tool" env create --prefix "$1" --file "$2" || exit
  fi
  cp "$2" "$1/.made-from"
}

# build FOLDER [MESON OPTION...]
build() {
  [[ -f $1/build.ninja ]] || quietly meson setup "$@" "$root" || exit
  quietly ninja -C "$1" || exit
}

# Puts what is built in FOLDER in reach: the plugin, the command, and the library for Python,
# pkg-config and introspection.
use_build() {
  export GST_PLUGIN_PATH=$1/gst/elements${GST_PLUGIN_PATH:+:$GST_PLUGIN_PATH}
  export GST_REGISTRY=$1/registry.bin CUDARING_SOURCE=$root
  export PATH=$1/tools:$PATH PYTHONPATH=$1/python${PYTHONPATH:+:$PYTHONPATH}
  export PKG_CONFIG_PATH=$1/meson-uninstalled${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
  export GI_TYPELIB_PATH=$1/gst${GI_TYPELIB_PATH:+:$GI_TYPELIB_PATH}
  export LD_LIBRARY_PATH=$1/gst${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

# Meson is the judge of whether the system's packages will do.
try_system() {
  type -P gst-launch-1.0 meson ninja >/dev/null || return
  [[ -f $root/build/build.ninja ]] && return
  meson setup "$root/build" "$root" -Dtests=enabled ${CUDA_PATH:+"-Dcuda-path=$CUDA_PATH"} &>/dev/null </dev/null
}

use_local_environment() {
  local env=$root/.env
  # Conda's packages break in a path with a space, so then .env/ is a link to the user's cache.
  if [[ $root == *[[:space:]]* ]]; then
    env=${XDG_CACHE_HOME:-$HOME/.cache}/gst-cudaring/env-$(cksum <<<"$root" | cut -d ' ' -f 1)
    ln -sfn "$env" "$root/.env"
  fi
  cmp -s "$root/environment.yml" "$env/.made-from" || rm -rf "$root"/build "$root"/build-*
  conda_environment "$env" "$root/environment.yml" || {
    echo "Install micromamba, mamba or conda, and run this again: it fetches the rest into .env/." >&2
    echo "Or install Meson, the CUDA Toolkit, and GStreamer 1.24 or later with its tools, plugins (base, good, bad) and headers." >&2
    exit 1
  }
  export PATH=$env/bin:$PATH
  export PKG_CONFIG_PATH=$env/lib/pkgconfig:$env/share/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
  export LD_RUN_PATH=$env/lib${LD_RUN_PATH:+:$LD_RUN_PATH} # for the user's own programs
  export GST_PLUGIN_SYSTEM_PATH=$env/lib/gstreamer-1.0
  export GST_CUDA_NVRTC_LIBNAME=${GST_CUDA_NVRTC_LIBNAME:-$env/lib/libnvrtc.so.13}
}

set_up() {
  type -P "${CC:-cc}" >/dev/null || {
    echo "Install GCC 16 or later, and run this again." >&2
    exit 1
  }
  # A writer and its readers are often started together.
  local lock
  exec {lock}<"$root/run"
  flock "$lock"
  if [[ -f $root/.env/.made-from ]] || ! try_system; then use_local_environment; fi
  build "$root/build"
  use_build "$root/build"
  [[ $GST_REGISTRY -nt $root/build/gst/elements/libgstcudaring.so ]] || quietly gst-inspect-1.0 cudaring
  exec {lock}<&-
}
