/* SPDX-License-Identifier: MIT */
/* A launch that makes many pictures, each with arguments of its own. */

/* With a copy of the arguments here, they need no registers while they are not in use. */
typedef struct {
  union {
    CudaRingArgs args;
    CudaRingRows
        pieces[(sizeof (CudaRingArgs) + sizeof (CudaRingRows) - 1) / sizeof (CudaRingRows)];
  };
  Shared block;
} BatchShared;

#if CUDARING_ROAMS

/* The pictures show rectangles that change with every frame, so the host would take longer to make
 * their tables than the kernel to use them. Each block makes those of one strip of tiles. */
INLINE void
weigh_strip (const CudaRingPicture *picture, unsigned char *tables, int strip, CudaRingArgs *args)
{
  const CudaRingStepping stepping = { 1 << IN_SUB_Y, READ_ODD, HALO_V };
  const int n_steps = picture->args.taps.n_steps;
  CudaRingAxis across = picture->axes[0], down = picture->axes[1];
  /* Tiles look a batch of steps ahead. */
  CudaRingStep *steps = (CudaRingStep *) tables;
  int *firsts = (int *) (steps + CUDARING_STRIP_GROUPS * n_steps + BATCH);
  float *weights = (float *) (firsts + count_entries (&across));

  across.method = down.method = (CudaRingMethod) CUDARING_METHOD;
  EACH_THREAD (i, 1) {
    args->taps.steps = steps - strip * CUDARING_STRIP_GROUPS * n_steps;
    args->taps.u.firsts = firsts;
    args->taps.u.weights = weights;
  }
  /* The threads with steps to make have the fewest weights. */
  EACH_THREAD (i, CUDARING_STRIP_GROUPS)
    put_steps (&down, stepping, strip * CUDARING_STRIP_GROUPS + i, steps + i * n_steps, n_steps);
  EACH_THREAD_BACKWARDS (n, count_entries (&across))
    put_weights (&across, n, firsts, weights);
}

INLINE void
run_strip (
    const CudaRingBatch *batch, const CudaRingPicture *picture, BatchShared *shared, int strip)
{
  const int n_tiles = CUDARING_STRIP_GROUPS / GROUPS;
  int end = min ((strip + 1) * n_tiles, picture->args.n_block_rows);

  weigh_strip (
      picture, batch->tables + picture->tables + strip * picture->strip_size, strip, &shared->args);
  ROLLED for (int y = strip * n_tiles; y < end; y++)
  {
    ROLLED for (int x = 0; x < picture->n_block_columns; x++)
    {
      BARRIER ();
      run_block (&shared->args, &shared->block, x, y);
    }
  }
}

#endif

INLINE void
run_batch (const CudaRingBatch *batch, BatchShared *shared, int x, int y)
{
  const CudaRingPicture *picture = batch->pictures + y / batch->height;

  EACH_THREAD (i, (int) (sizeof shared->pieces / sizeof *shared->pieces))
    shared->pieces[i] = ((const CudaRingRows *) &picture->args)[i];
  BARRIER ();
#if CUDARING_ROAMS
  run_strip (batch, picture, shared, y % batch->height);
#else
  if (x < picture->n_block_columns)
    run_block (&shared->args, &shared->block, x, y % batch->height);
#endif
}
