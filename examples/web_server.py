"""A web server that filters an uploaded picture. Requests that overlap get a pipeline each.

flask --app web_server run
gunicorn --preload --workers 4 --threads 4 web_server:app
curl --data-binary @photo.png -o out.png 'localhost:8000/filter?mode=highpass&cutoff=0.02'
"""

import io

import numpy as np
from flask import Flask, Response, abort, request
from gst_array import run
from PIL import Image, ImageOps

MODES = ("lowpass", "highpass")
LONGEST_SIDE = 8192

app = Flask(__name__)
app.config["MAX_CONTENT_LENGTH"] = 64 << 20


def uploaded_pixels() -> np.ndarray:
    try:
        picture = Image.open(io.BytesIO(request.get_data()), formats=("PNG", "JPEG"))
        if max(picture.size) > LONGEST_SIDE:
            abort(413, f"Send a picture of at most {LONGEST_SIDE} pixels a side.")
        if picture.mode.startswith("I"):
            abort(415, "Send a picture of 8 bits a sample.")
        picture.load()
    except (OSError, SyntaxError, Image.DecompressionBombError):
        abort(400, "Send a whole PNG or JPEG file as the request's body.")
    return np.asarray((ImageOps.exif_transpose(picture) or picture).convert("RGBA"))


@app.post("/filter")
def filter_upload() -> Response:
    mode = request.args.get("mode", "lowpass")
    cutoff = request.args.get("cutoff", 0.0 if "cutoff" in request.args else 0.1, type=float)
    if mode not in MODES or not 0.001 <= cutoff <= 0.5:
        abort(400, "mode is lowpass or highpass, and cutoff is from 0.001 to 0.5.")
    result = run(uploaded_pixels(), "cudafftfilter", video="RGBA", mode=mode, cutoff=cutoff)
    png = io.BytesIO()
    Image.fromarray(result).save(png, "PNG")
    return Response(png.getvalue(), mimetype="image/png")
