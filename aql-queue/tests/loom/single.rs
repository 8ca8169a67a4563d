//! The single protocol. With only two threads these models are cheap, so they also carry the
//! orderings of the slots and of both kinds of ring.

models! {
    single;
    // name              memory       backlog, producers                   agent, looks, bound
    laps_on_one_slot:    local::<1>,  0, [[Submit(1), Submit(1), Submit(1)]], Eager, 2, Exhaustive;
    laps_in_shared:      shared::<1>, 0, [[Submit(1), Submit(1), Submit(1)]], Eager, 2, Exhaustive;
    mixed_batches:       local::<2>,  0, [[Submit(1), Submit(2), Submit(1)]], Eager, 2, Exhaustive;
    gated:               shared::<2>, 0, [[Submit(1), Submit(2), Submit(1)]], Gated, 2, Exhaustive;
    reversed_commits:    local::<2>,  1, [[Reverse, Submit(1)]],              Gated, 2, Exhaustive;
    dropped_reservation: local::<2>,  1, [[Abandon, Submit(1)]],              Eager, 2, Exhaustive;
    split_fetch:         local::<1>,  1, [[Submit(1)]],                  SplitFetch, 2, Exhaustive;
    split_fetch_shared:  shared::<1>, 1, [[Submit(1)]],                  SplitFetch, 2, Exhaustive;
}
