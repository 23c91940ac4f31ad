/* A Spin model of buffer/: both write paths, the reader and the splices. docs/internals/pool.md gives the
 * rules, and tests/model/test_pool_model.py the scenarios and the mutants.
 *
 * Each statement or atomic block is one access to shared memory in the C++, in the same order, and any other
 * process may run between two of them. A process that is never chosen again has been stopped. Memory is
 * sequentially consistent, a record is one word, and a splice moves one block.
 *
 * The clock counts stamps, so record N is the one with stamp N, and it was stamped after moment M if
 * N > M. Each -DNO_... leaves out a step that the design needs.
 */

#ifndef RING
#define RING 2      /* Blocks on the ring at the start. */
#endif
#ifndef SPARE
#define SPARE 0     /* Unused blocks. A freeze takes one if there is one. */
#endif
#ifndef SLOTS
#define SLOTS 1     /* Records in a block: 1 or 2. */
#endif
#ifndef OPEN
#define OPEN 0      /* Geometry::open_blocks. */
#endif
#ifndef ROUNDS
#define ROUNDS 1
#endif
#ifndef DRAWS
#define DRAWS 4     /* Writers stop for good once the head has gone this far. */
#endif
/* WRITERS starts the writers. RESIZE, if defined, is what the owner does before it freezes. */

#define BLOCKS (RING + SPARE)
#define FIRST (OPEN + 1)
#define NONE 7

#define POSITION(seq, index) ((seq) * 8 + (index))
#define NUMBER(position) ((position) / 8)
#define INDEX(position) ((position) % 8)

#define RETIRED 0
#define RSEQ 1
#define ATOMIC 2
#define BUSY 3
#define STATE(seq, kind, owner, used) ((seq) * 128 + (kind) * 32 + (owner) * 4 + (used))
#define SEQ(state) ((state) / 128)
#define KIND(state) ((state) / 32 % 4)
#define OWNER(state) ((state) / 4 % 8)
#define USED(state) ((state) % 4)

#define MAX(a, b) ((a) > (b) -> (a) : (b))
#define MIN(a, b) ((a) < (b) -> (a) : (b))

/* The shared mapping. Lanes 0 and 1 are the rseq lanes of two CPUs; 2 and 3 are their atomic lanes. */
byte head, lost, lane[4], link[BLOCKS], opened[BLOCKS], data[BLOCKS * SLOTS];
short state[BLOCKS];

/* The kernel. */
byte clock;
byte in_section[2];  /* By CPU: the thread whose critical section has not been interrupted. */
byte dead;           /* A bit for each writer. */

/* The truth, for the assertions alone. */
byte written;        /* A bit for each committed record. */
byte location[8];        /* By record: the number of its block, and its slot. */

#ifdef NO_CLOSING
#define IS_OPEN(seq) ((seq) != 0)
#else
#define IS_OPEN(seq) (NUMBER(head) - (seq) <= OPEN)
#endif

#ifdef NO_LANE_TEST
#define LANE_HAS_LEFT(s) true
#else
#define LANE_HAS_LEFT(s) (NUMBER(lane[OWNER(s)]) > SEQ(s))
#endif
#ifdef NO_SKIPPING
#define IS_REUSABLE(s) (KIND(s) >= ATOMIC || KIND(s) == RSEQ && LANE_HAS_LEFT(s))
#else
#define IS_REUSABLE(s) (KIND(s) == ATOMIC || KIND(s) == RSEQ && LANE_HAS_LEFT(s))
#endif

/* The first half of PoolView::Replace. */
#ifdef NO_LOST
#define PUBLISH_LOSS(s) skip
#else
#define PUBLISH_LOSS(s) lost = (USED(s) > 0 -> MAX(lost, SEQ(s)) : lost)
#endif

#include "pool_writer.pml"
#include "pool_owner.pml"

init {
  byte b;
  atomic {
    head = POSITION(FIRST, 0);
    for (b : 0 .. BLOCKS - 1) {
      order[b] = (b < RING -> (b + 1) % RING : NONE);
      link[b] = (b < RING -> order[b] : 0);
      state[b] = (b < RING -> STATE(FIRST, ATOMIC, 0, 0) : 0)
    }
    WRITERS;
    run Owner()
  }
  /* Once nobody can move, dead writers must hold nothing. */
  timeout;
  d_step {
    for (b : 0 .. BLOCKS - 1) {
      reclaim(b);
      assert(KIND(state[b]) != BUSY)
    }
  }
}
