//! `aql conform`, `aql rules` and `aql agents`, as a user meets them.

use std::fs;

use aql_conformance::Rule;

use crate::{aql, json, statuses, stderr};

#[test]
fn rules_lists_them_all() {
    let listed = json(&aql("rules --format json").output().unwrap());
    let ids: Vec<_> = listed.as_array().unwrap().iter().map(|rule| rule["id"].clone()).collect();
    assert_eq!(ids, Rule::all().map(|rule| rule.id).collect::<Vec<_>>());
    assert_eq!((&listed[0]["class"], &listed[0]["risk"]), (&"spec".into(), &"safe".into()));
    let text = String::from_utf8(aql("rules").output().unwrap().stdout).unwrap();
    assert_eq!(text.lines().count(), ids.len());
}

#[test]
fn rules_lists_those_that_are_named() {
    let listed = json(&aql("rules --format json err-01 QUEUE-03,BAR-01").output().unwrap());
    let ids: Vec<_> = listed.as_array().unwrap().iter().map(|rule| rule["id"].clone()).collect();
    assert_eq!(ids, ["QUEUE-03", "BAR-01", "ERR-01"]);
    let text = String::from_utf8(aql("rules fence").output().unwrap().stdout).unwrap();
    assert_eq!(text.lines().count(), Rule::all().filter(|rule| rule.id.contains("FENCE")).count());
}

#[test]
fn an_unknown_gpu_is_used_with_a_warning() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("decode"), [&[1][..], &[0; 63]].concat()).unwrap();
    fs::write(folder.path().join("kernels"), aql_kernels::code_object("gfx942").unwrap()).unwrap();
    for (command, exit) in [("decode", 0), ("kernels", 2)] {
        let run = |gfx| aql(command).args(["--gfx", gfx, command]).current_dir(&folder).output();
        let unknown = run("gfx924").unwrap();
        assert_eq!(unknown.status.code(), Some(exit));
        assert!(stderr(&unknown).starts_with("warning: gfx924 is not a GPU that"), "{unknown:?}");
        for name in ["GFX942", "amdgcn-amd-amdhsa--gfx942:xnack-"] {
            let known = run(name).unwrap();
            assert_eq!((known.status.code(), stderr(&known)), (Some(0), ""));
        }
    }
}

#[test]
fn agents_lists_the_mock_with_or_without_rocm() {
    let output = aql("agents --format json").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let mock = &json(&output)[0];
    assert_eq!((&mock["name"], &mock["queue_min_size"]), (&"mock".into(), &4.into()));
    assert_eq!(mock["memory_kinds"][0], "kernarg");
}

#[test]
fn rules_are_chosen_and_left_out_by_id_or_prefix() {
    for mode in ["", "--in-process", "--awkward --seed 5 --direct"] {
        let choice = "--rule err-01 --rule FENCE,QUEUE-03 --skip FENCE-02,FENCE-05";
        let output = aql(&format!("conform --format json {choice} {mode}")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let report = json(&output);
        assert_eq!((&report["version"], &report["agent"]["emulated"]), (&1.into(), &true.into()));
        assert_eq!(
            statuses(&report).join(", "),
            "QUEUE-03 pass, FENCE-01 pass, FENCE-02 skip, FENCE-03 pass, FENCE-04 pass, \
             FENCE-05 skip, FENCE-06 pass, FENCE-07 pass, FENCE-08 pass, ERR-01 pass"
        );
    }
}

#[test]
fn junit_goes_to_standard_output_or_to_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let conform = || aql("conform --format junit --rule QUEUE-01,QUEUE-03 --skip QUEUE-03");
    let printed = conform().output().unwrap().stdout;
    let quiet = conform().args(["--output", "report.xml"]).current_dir(&folder).output().unwrap();
    assert_eq!(quiet.stdout, b"");
    for xml in [printed, fs::read(folder.path().join("report.xml")).unwrap()] {
        let document = roxmltree::Document::parse(str::from_utf8(&xml).unwrap()).unwrap();
        let count = |name| document.descendants().filter(|node| node.has_tag_name(name)).count();
        assert_eq!(["testcase", "skipped", "failure"].map(count), [2, 1, 0]);
    }
}

#[test]
fn a_users_own_kernels_are_checked_and_used() {
    let folder = tempfile::tempdir().unwrap();
    let run = |processor| {
        fs::write(folder.path().join("own"), aql_kernels::code_object(processor).unwrap()).unwrap();
        aql("conform --rule DISP-01 --kernels own").current_dir(&folder).output().unwrap()
    };
    assert!(run("gfx90a").status.success());
    let refused = run("gfx1100");
    assert_eq!(refused.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("gfx1100"), "{refused:?}");
}

#[test]
fn what_cannot_run_is_explained() {
    let cases = [
        ("conform --rule BAR-77", 2, "BAR-77"),
        ("rules BAR-77", 2, "no rule's id is or starts with \"BAR-77\""),
        ("conform --skip NOPE", 2, "NOPE"),
        ("conform --agent cuda", 2, "mock, mock:GFX, rocm"),
        ("conform --agent rocm:first", 2, "number"),
        ("conform --agent rocm --awkward", 2, "--awkward"),
        ("conform --deadline-scale 0", 2, "from 0.0001"),
        ("conform --iteration-scale NaN", 2, "from 0.0001"),
        ("conform --deviations absent.json", 2, "absent.json"),
        ("conform --deviations /dev/null", 2, "not valid JSON"),
        ("conform --kernels .", 2, "regular file"),
        ("conform --output absent/report", 2, "absent/report"),
        ("conform --agent rocm --hsa-library ./absent.so", 3, "absent.so"),
        ("conform --agent rocm --hsa-library ./absent.so --in-process", 3, "absent.so"),
        ("conform --agent window:absent", 3, "absent"),
        ("agents --hsa-library ./absent.so", 3, "absent.so"),
    ];
    let folder = tempfile::tempdir().unwrap();
    for (arguments, exit, cause) in cases {
        let output = aql(arguments).current_dir(&folder).output().unwrap();
        assert_eq!(
            (output.status.code(), &*output.stdout),
            (Some(exit), &[][..]),
            "{arguments}: {output:?}"
        );
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause), "{arguments}: {output:?}");
    }
}

#[test]
fn completions_know_the_subcommands_and_their_options() {
    for shell in ["bash", "zsh", "fish"] {
        let output = aql(&format!("completions {shell}")).output().unwrap();
        let script = String::from_utf8(output.stdout).unwrap();
        assert!(
            output.status.success() && script.contains("decode") && script.contains("hazardous")
        );
    }
}

#[test]
fn the_summary_names_the_race_rules_that_ran_out_of_time() {
    // RACE-01 then wants 50 million tries in 2 s.
    let scales = "--iteration-scale 10000 --deadline-scale 0.4";
    let output = aql(&format!("conform --rule QUEUE-01,RACE-01 {scales}")).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(text.contains("a race may have gone unseen: RACE-01. Run"), "{text}");
}
