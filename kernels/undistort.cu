/* SPDX-License-Identifier: MIT */
/* Removes lens distortion, as OpenCV's undistort does, given the camera matrix and coefficients for
 * a picture of this size. `fx` defaults to the longer side, `fy` to `fx`, and `cx` and `cy` to the
 * centre. */
#pragma param fx = 0, min = 0, max = 1e6
#pragma param fy = 0, min = 0, max = 1e6
#pragma param cx = -1
#pragma param cy = -1
#pragma param k1 = 0
#pragma param k2 = 0
#pragma param p1 = 0
#pragma param p2 = 0
#pragma param k3 = 0
#pragma param k4 = 0
#pragma param k5 = 0
#pragma param k6 = 0
#pragma samples 4
#pragma cell 4 2

float focal_x = fx > 0 ? fx : max (width, height), focal_y = fy > 0 ? fy : focal_x;
float centre_x = cx != -1 ? cx : (width - 1) / 2.0f, centre_y = cy != -1 ? cy : (height - 1) / 2.0f;
float u = (x - centre_x) * (1 / focal_x), v = (y - centre_y) * (1 / focal_y), d = u * u + v * v;
float radial = (1 + d * (k1 + d * (k2 + d * k3))) / (1 + d * (k4 + d * (k5 + d * k6)));
pixel p =
    sample_or_black (focal_x * (u * radial + 2 * p1 * u * v + p2 * (d + 2 * u * u)) + centre_x,
        focal_y *(v *radial + p1 * (d + 2 * v * v) + 2 * p2 * u * v) + centre_y);

r = p.r, g = p.g, b = p.b, a = p.a;
