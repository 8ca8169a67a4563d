//! The standard protocol.

models! {
    standard;
    // name              memory       backlog, producers            agent, looks, bound
    cached_limit:        local::<2>,  2, [[Submit(1)], [Submit(1)]], Eager, 1, Preemptions(4);
    laps_on_one_slot:    shared::<1>, 0, [[Submit(1)], [Submit(1)]], Eager, 2, Preemptions(4);
    mixed_batches:       local::<2>,  1, [[Submit(1)], [Submit(2)]], Eager, 2, Preemptions(4);
    gated:               shared::<2>, 1, [[Submit(1)], [Submit(1)]], Gated, 2, Preemptions(4);
    reversed_commits:    local::<2>,  0, [[Reverse], [Submit(1)]],   Gated, 1, Preemptions(4);
    dropped_reservation: local::<2>,  0, [[Abandon], [Submit(1)]],   Eager, 1, Preemptions(4);
    #[should_panic = "a torn packet"]
    split_fetch_tears:   local::<2>,  1, [[Submit(1)], [Submit(1)]], SplitFetch, 2, Preemptions(4);
}
