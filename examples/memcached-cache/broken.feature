@seeds=5
Feature: A cache beside a database, broken
  The application writes PostgreSQL and then memcached. Nothing mends a write that stops half way.

  Background:
    Given the project "."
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
