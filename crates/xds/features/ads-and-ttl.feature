Feature: Rules for aggregated streams, and for TTLs

  @rule-31 @must @aggregated
  Scenario: A NACK of one type holds back no other
    Given the target has "A,B" for "CDS,LDS"
    When the Client subscribes to "A" for "CDS"
    Then the Client is sent "A" for "CDS"
    When the Client stops answering
    And the Client subscribes to "A" for "LDS"
    Then the Client is sent "A" for "LDS"
    When the Client rejects the response for "LDS"
    Then the server has had time to answer
    When the resource "A" is updated
    Then the Client is sent the change to "A"
    When the resource "A" is updated
    Then the Client is sent the change to "A"

  @rule-32 @should @aggregated
  Scenario: Clusters and endpoints come before listeners and routes
    Given the target has "A" for "CDS,EDS,LDS,RDS"
    When the Client subscribes to "A,B" for "RDS"
    And the Client subscribes to "A,B" for "LDS"
    And the Client subscribes to "A,B" for "EDS"
    And the Client subscribes to "A,B" for "CDS"
    Then the Client is sent "A" for "CDS"
    And the server has had time to answer
    When the target has "A,B" for "CDS,EDS,LDS,RDS" at version "2"
    Then "B" came in the order "CDS,EDS,LDS,RDS"

  @rule-33 @should @sotw @aggregated
  Scenario: Endpoints follow a change of their cluster
    Given the target has "A" for "CDS,EDS"
    When the Client subscribes to "A" for "CDS"
    And the Client subscribes to "A" for "EDS"
    Then the Client is sent "A" for "CDS"
    And the Client is sent "A" for "EDS"
    When the resource "A" of service "CDS" is updated
    Then the Client is sent the change to "A" for "CDS"
    And the Client is sent "A" for "EDS" once it asks again

  @rule-34 @should @incremental
  Scenario Outline: [<service>] Only a client that knows TTLs gets one
    Given the target has "A" for "<service>"
    And the resource "A" is given a TTL of "30" seconds
    When the Client subscribes to "A"
    Then the Client is sent "A"
    And no resource has a TTL

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-34 @must
  Scenario Outline: [<service>] A TTL is the one that was set
    Given the target has "A" for "<service>"
    And the resource "A" is given a TTL of "30" seconds
    And the Client has the features "xds.config.supports-resource-ttl,xds.config.supports-resource-in-sotw"
    When the Client subscribes to "A"
    Then the Client is sent "A"
    And any TTL is of "30" seconds

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-35 @must @sotw
  Scenario Outline: [<service>] Only a client that knows wrappers gets one
    Given the target has "A" for "<service>"
    And the resource "A" is given a TTL of "30" seconds
    And the Client has the features "xds.config.supports-resource-ttl"
    When the Client subscribes to "A"
    Then the Client is sent "A"
    And no resource is wrapped

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |
