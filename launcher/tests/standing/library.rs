//! A member embedded in the test process through the library API.

use std::time::Duration;

use ringleader_node::standing::{self, Config, members_file};

use crate::{cluster::Cluster, support::TIMEOUT};

#[tokio::test]
async fn embedded_member_leads_and_hands_over_only_when_leadership_is_dropped() {
    let mut cluster = Cluster::new(3);
    let members = members_file::read_members(&cluster.get_path("ring.txt")).unwrap();
    let mut config = Config::new(1u64.into(), members);
    config.state_dir = cluster.directory.path().into();
    let mut anonymous = config.clone();
    anonymous.algorithm = ringleader_core::algorithm::Kind::ItaiRodeh;
    assert!(
        standing::start(anonymous).is_err_and(|error| error.to_string().contains("by identity"))
    );
    let (member, mut changes) = standing::start(config.clone()).unwrap();
    assert!(standing::start(config).is_err(), "the same member started twice");
    (2..=3).for_each(|id| cluster.start_member(id, ""));

    let scenario = async {
        let mut leadership = member.elected().await.unwrap().unwrap();
        assert_eq!(changes.next().await.unwrap().role, "no-leader");
        assert_eq!(changes.next().await.unwrap().term, leadership.term());
        member.leave();
        leadership.ending().await;
        // Block this runtime for two leases: the member must keep renewing its lease.
        std::thread::sleep(Duration::from_secs(1));
        assert!(!leadership.valid_for().is_zero());
        assert_eq!(cluster.read_terms(), []);

        let term = leadership.term();
        drop(leadership);
        assert!(member.elected().await.unwrap().is_none());
        assert_eq!(cluster.wait_for_term_after(term).leader, 2);
    };
    tokio::time::timeout(TIMEOUT, scenario).await.unwrap();
}
