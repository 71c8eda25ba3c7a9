@seeds=1
Feature: A cell of eight Ignite servers in two zones, mended
  A hundred accounts hold 1000 in all, and three tellers move money between them.

  Background:
    Given the project "."

  @rack
  Scenario: Each rack has a copy, so none is missed
    Given the variable "SPREAD_OVER" is "RACK"
    When 1s to 3s pass
    And the rack "west1" loses power
    Then the log of "bank" shows "audited with 6 servers" within 60s
    And the property "the total stays 1000" holds

  @zone
  Scenario: Each zone has two copies, so one zone is enough
    Given the variable "SPREAD_OVER" is "RACK"
    When 1s to 3s pass
    And the zone "west" loses power
    Then the log of "bank" shows "audited with 4 servers" within 120s
    And the property "the total stays 1000" holds

  @crash
  Scenario: A bank that knows two servers outlives the crash of one
    Given the variable "BANK_TALKS_TO" is "east1a east2a"
    When 1s to 3s pass
    And "east1a" crashes
    Then the log of "bank" shows "audited with 7 servers" within 30s
    And the property "the total stays 1000" holds

  @pause
  Scenario Outline: The cell waits out a long pause under <collector>
    Given the variable "COLLECTOR" is "<collector>"
    And the variable "PATIENCE_SECONDS" is "15"
    When 1s to 3s pass
    And "west2b" is paused for 8s
    And 12s pass
    Then the log of "bank" does not show "audited with 7 servers"
    When 1s passes
    Then the log of "bank" shows "audited with 8 servers" within 10s
    And the property "the total stays 1000" holds

    Examples:
      | collector |
      | G1        |
      | Parallel  |

  @overflow
  Scenario: What does not fit off the heap goes to disk
    Each server has 20 MiB, and is given about 30.

    Given the variable "PERSISTENCE" is "true"
    Then "java @java.options example.Filing 240" on "east1a" prints "filed 240"
    When 1s passes
    Then the log of "bank" shows "audited with 8 servers" within 30s
    And the property "the total stays 1000" holds

  @split
  Scenario: Only the main zone takes writes
    Given the variable "MAIN_ZONE" is "east"
    When 1s to 3s pass
    And the zone "west" is cut off
    Then the log of "west1a" shows "servers=4" within 120s
    And the log of "bank" shows "audited with 4 servers" within 120s
    And "java @java.options example.Filing 1" on "east1a" prints "filed 1"
    And "java @java.options example.Filing 1" on "west1a" prints "refused"
    And the property "the total stays 1000" holds
