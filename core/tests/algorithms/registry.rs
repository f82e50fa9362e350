//! The names that the algorithms declare.

use ringleader_core::algorithm::Kind;

#[test]
fn each_name_and_alias_selects_its_own_algorithm() {
    for &kind in Kind::IN_ANY_MODEL {
        for name in kind.info().aliases.iter().chain([&kind.info().name]) {
            assert!(!name.is_empty(), "{kind:?}");
            assert_eq!(name.parse(), Ok(kind));
        }
    }
}
