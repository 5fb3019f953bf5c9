/* SPDX-License-Identifier: MIT */
/* Matrices, transfer functions and primaries. Y runs from 0 to 1, and U and V from -0.5 to 0.5. */

#define RED_SPAN(kr) (2 * (1 - (kr)))
#define BLUE_SPAN(kb) (2 * (1 - (kb)))

INLINE pixel
to_rgb (pixel p)
{
#ifdef IN_KR
  const double kg = 1 - IN_KR - IN_KB;
  float y = p.r, u = p.g, v = p.b;

  if (!IN_HAS (1))
    return make_pixel (y, y, y, p.a);
  p.r = saturate (y + (float) RED_SPAN (IN_KR) * v);
  p.g = saturate (y - (float) (BLUE_SPAN (IN_KB) * IN_KB / kg) * u -
      (float) (RED_SPAN (IN_KR) * IN_KR / kg) * v);
  p.b = saturate (y + (float) BLUE_SPAN (IN_KB) * u);
#endif
  return p;
}

INLINE pixel
from_rgb (pixel p)
{
#ifdef OUT_KR
  float y = (float) OUT_KR * p.r + (float) (1 - OUT_KR - OUT_KB) * p.g + (float) OUT_KB * p.b;

  /* Storing divides the differences by their spans. */
  return make_pixel (y, p.b - y, p.r - y, p.a);
#else
  return p;
#endif
}

#ifdef GAMUT
/* A transfer function is a power law of GAMMA and LIFT, and below the KNEE a line of SLOPE. */
INLINE float
to_light (float v)
{
  return v < (float) (IN_KNEE * IN_SLOPE)
      ? v * (float) (1 / IN_SLOPE)
      : power ((v + (float) IN_LIFT) * (float) (1 / (1 + IN_LIFT)), (float) IN_GAMMA);
}

INLINE float
from_light (float light)
{
  light = saturate (light);
  return light < (float) OUT_KNEE
      ? light * (float) OUT_SLOPE
      : (float) (1 + OUT_LIFT) * power (light, (float) (1 / OUT_GAMMA)) - (float) OUT_LIFT;
}

INLINE pixel
convert_gamut (pixel p)
{
  const float m[9] = { GAMUT };
  float r = to_light (p.r), g = to_light (p.g), b = to_light (p.b);

  return make_pixel (from_light (m[0] * r + m[1] * g + m[2] * b),
      from_light (m[3] * r + m[4] * g + m[5] * b), from_light (m[6] * r + m[7] * g + m[8] * b),
      p.a);
}
#else
#define convert_gamut(p) (p)
#endif
