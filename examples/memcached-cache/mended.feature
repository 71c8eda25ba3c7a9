@seeds=5
Feature: A cache beside a database, mended
  Each write also marks its row as stale. The application clears the cache until that has worked.

  Background:
    Given the project "."
    And the variable "OUTBOX" is "on"
    Then "ask get" on "client" prints exactly "10" within 60s

  Scenario: The application crashes between its two writes
    When "app" has its link to "cache" delayed by 900ms
    And "ask set 20" starts on "client"
    Then "psql -h db -U postgres -Atc 'SELECT price FROM shop'" on "client" prints exactly "20" within 3s
    When "app" is killed for 1s
    And everything heals
    Then "ask get" on "client" prints exactly "20" within 10s

  Scenario: The cache is cut off between the two writes
    When "app" is cut off from "cache"
    And "ask set 20" runs on "client"
    And everything heals
    Then "ask get" on "client" prints exactly "20" within 10s
