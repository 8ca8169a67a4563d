use std::fmt::Debug;

use aql_core::kernarg::{ArgKind, ArgSpec};
use aql_core::{AgentLimits, Axis, Geometry, GfxTarget, PacketType, QueueSize, Status};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, from_value, json, to_value};

use crate::{SIGNAL, dispatch};

#[track_caller]
fn assert_form<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: T, form: Value) {
    assert_eq!(to_value(&value).unwrap(), form);
    assert_eq!(from_value::<T>(form).unwrap(), value);
}

#[test]
fn values_have_plain_forms() {
    assert_form(dispatch().build(), json!(dispatch().build().dwords()));
    assert_form(dispatch().header(), json!(0x1402));
    assert_form(
        (SIGNAL, Status::ERROR, PacketType::from_bits(9)),
        json!([SIGNAL.get(), 0x1000, 9]),
    );
    assert_form(GfxTarget::new(9, 0, 10).unwrap(), json!("gfx90a"));
    assert_form(
        Geometry::SINGLE,
        json!({"grid": [1, 1, 1], "workgroup": [1, 1, 1], "dimensions": "one"}),
    );
    assert_form(
        ArgSpec::new(8, 2, ArgKind::HiddenGroupSize(Axis::Y)),
        json!({"offset": 8, "size": 2, "kind": "hidden_group_size_y", "pointee_align": 1}),
    );
    assert_eq!(from_value::<AgentLimits>(json!({})).unwrap(), AgentLimits::DEFAULT);
}

#[test]
fn invariants_are_checked_on_the_way_in() {
    assert!(from_value::<QueueSize>(json!(48)).is_err());
    assert!(
        from_value::<Geometry>(
            json!({"grid": [1, 1, 1], "workgroup": [0, 1, 1], "dimensions": "one"})
        )
        .is_err()
    );
    assert_eq!(from_value::<PacketType>(json!(1)).unwrap(), PacketType::Invalid);
}
