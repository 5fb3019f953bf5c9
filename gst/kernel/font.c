/* SPDX-License-Identifier: MIT */
#include "kernel/font.h"

#include <string.h>

#define GLYPH_HEIGHT 7
#define GLYPHS_A_STRIP 14

/* The first stands in for what is missing. */
static const gchar characters[] = "?ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 .,:-_/%#()+=!'&<>*";

/* clang-format off */
static const gchar *const strips[][GLYPH_HEIGHT] = {
  { " ###   ###  ####   ###  ####  ##### #####  ###  #   #  ###    ### #   # #     #   #",
    "#   # #   # #   # #   # #   # #     #     #   # #   #   #      #  #  #  #     ## ##",
    "    # #   # #   # #     #   # #     #     #     #   #   #      #  # #   #     # # #",
    "   #  ##### ####  #     #   # ####  ####  # ### #####   #      #  ##    #     # # #",
    "  #   #   # #   # #     #   # #     #     #   # #   #   #      #  # #   #     #   #",
    "      #   # #   # #   # #   # #     #     #   # #   #   #   #  #  #  #  #     #   #",
    "  #   #   # ####   ###  ####  ##### #      ###  #   #  ###   ##   #   # ##### #   #" },
  { "#   #  ###  ####   ###  ####   #### ##### #   # #   # #   # #   # #   # #####  ### ",
    "##  # #   # #   # #   # #   # #       #   #   # #   # #   # #   # #   #     # #   #",
    "##  # #   # #   # #   # #   # #       #   #   # #   # #   #  # #   # #     #  #  ##",
    "# # # #   # ####  #   # ####   ###    #   #   # #   # # # #   #     #     #   # # #",
    "#  ## #   # #     # # # # #       #   #   #   #  # #  # # #  # #    #    #    ##  #",
    "#  ## #   # #     #  #  #  #      #   #   #   #  # #  ## ## #   #   #   #     #   #",
    "#   #  ###  #      ## # #   # ####    #    ###    #   #   # #   #   #   #####  ### " },
  { "  #    ###  ####     #  #####  ###  #####  ###   ###                               ",
    " ##   #   #     #   ##  #     #         # #   # #   #                     #        ",
    "  #       #     #  # #  ####  #        #  #   # #   #                     #        ",
    "  #      #   ###  #  #      # ####    #    ###   ####                          ### ",
    "  #     #       # #####     # #   #   #   #   #     #                     #        ",
    "  #    #        #    #  #   # #   #   #   #   #     #        ##     #     #        ",
    " ###  ##### ####     #   ###   ###    #    ###   ###         ##    #               " },
  { "          # ##  #  # #     #   #                  #     #    ##      #   #         ",
    "          # ##  #  # #    #     #     #           #     #   #  #    #     #   # # #",
    "         #     #  #####  #       #    #   #####   #         # #    #       #   ### ",
    "        #     #    # #   #       #  #####         #          #    #         # #####",
    "       #     #    #####  #       #    #   #####   #         # # #  #       #   ### ",
    "      #     #  ##  # #    #     #     #                     #  #    #     #   # # #",
    "##### #     #  ##  # #     #   #                  #          ## #    #   #         " },
};
/* clang-format on */

guint8
cudaring_font_get_column (gchar character, guint column)
{
  const gchar *found = character ? strchr (characters, g_ascii_toupper (character)) : NULL;
  gsize index = found ? found - characters : 0;
  guint8 dots = 0;

  for (guint row = 0; row < GLYPH_HEIGHT; row++)
    dots |= (strips[index / GLYPHS_A_STRIP][row]
                   [index % GLYPHS_A_STRIP * (CUDARING_GLYPH_WIDTH + 1) + column] == '#')
        << row;
  return dots;
}
