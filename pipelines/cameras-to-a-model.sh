#!/usr/bin/env bash
# usage: ./run exec pipelines/cameras-to-a-model.sh VIDEO...
# One process decodes the videos. A second reads them in batches with PyTorch, and sends boxes. A
# third draws each frame's boxes on it, and shows a wall of small pictures, which are the first pixels
# to leave the GPU. $PYTHON is one that has PyTorch, and $PREVIEW the sink.
set -euo pipefail
: "${1:?name some videos}"
here=$(dirname "$(readlink -f "$0")")
prefix=example-$$
trap 'jobs -p | xargs -r kill 2>/dev/null || true' EXIT

cameras=() decoders=() tiles=() places=()
for video; do
  i=${#cameras[@]}
  cameras+=("$prefix-cam$i")
  # The file is passed as a descriptor, so that gst-launch-1.0 never parses its name.
  exec {file}<"$video"
  decoders+=(filesrc "location=/dev/fd/$file" ! decodebin3 ! cudaringsink "channel=${cameras[i]}" min-readers=2)
  tiles+=(cudaringsrc "channel=${cameras[i]}" "annotations=$prefix-boxes" ! cudaringfilter fit=letterbox ops=boxes !
    "video/x-raw,format=RGBA,width=320,height=180" ! "wall.sink_$i")
  places+=("sink_$i::xpos=$((i % 4 * 320))" "sink_$i::ypos=$(((i / 4) * 180))")
done
read -ra sink <<<"${PREVIEW:-videoconvert ! autovideosink}"

gst-launch-1.0 -q "${decoders[@]}" &
"${PYTHON:-python3}" "$here/find_with_torch.py" "$prefix-boxes" "${cameras[@]}" &
gst-launch-1.0 -q "${tiles[@]}" compositor name=wall background=black "${places[@]}" ! "${sink[@]}" &
for _ in 1 2 3; do wait -n; done
