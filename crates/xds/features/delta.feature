@incremental
Feature: Rules for the delta protocol

  @rule-22 @must
  Scenario Outline: [<service>] Each tracked name is updated, with a name and a version
    Given the target has "A,B" for "<service>"
    When the Client subscribes to "A,B"
    Then the Client is sent "A,B"
    When the resource "A" is updated
    Then the Client is sent the change to "A"
    When the resource "B" is updated
    Then the Client is sent the change to "B"
    And every resource has a name and a version

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-23 @must
  Scenario Outline: [<service>] A subscription counts despite a stale nonce
    Given the target has "A,B" for "<service>"
    When the Client subscribes to "A"
    Then the Client is sent "A"
    When the resource "A" is updated
    Then the Client is sent the change to "A"
    When the Client subscribes to "B" with a stale nonce
    Then the Client is sent "B"

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-24 @must
  Scenario Outline: [<service>] A name that is subscribed again is sent again
    Given the target has "A" for "<service>"
    When the Client subscribes to "A"
    Then the Client is sent "A"
    When the Client subscribes to "A"
    Then the Client is sent "A"

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-25 @must
  Scenario Outline: [<service>] A removal is announced
    Given the target has "A,B" for "<service>"
    When the Client subscribes to "A,B"
    Then the Client is sent "A,B"
    When the resource "B" is removed
    Then the Client learns that "B" is gone

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-26 @must
  Scenario Outline: [<service>] A name that does not exist is announced
    Given the target has "A" for "<service>"
    When the Client subscribes to "A,Z"
    Then the Client learns that "Z" does not exist

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-27 @must
  Scenario Outline: [<service>] Dropping an unknown name does no harm
    Given the target has "A" for "<service>"
    When the Client subscribes to "A"
    Then the Client is sent "A"
    When the Client unsubscribes from "Z"
    And the resource "A" is updated
    Then the Client is sent the change to "A"

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-13 @must
  Scenario Outline: [<service>] A name keeps the wildcard of a first request with no names
    Given the target has "A,B" for "<service>"
    When the Client does a wildcard subscription
    Then the Client is sent "A,B"
    When the Client subscribes to "A"
    Then the server has had time to answer
    When the resource "B" is updated
    Then the Client is sent the change to "B"

    Examples:
      | service |
      | LDS     |
      | CDS     |

  @rule-28 @must
  Scenario Outline: [<service>] A dropped name that `*` covers is sent again
    Given the target has "A,B" for "<service>"
    When the Client subscribes to "*,A"
    Then the Client is sent "A,B"
    When the Client unsubscribes from "A"
    Then the Client is sent "A"

    Examples:
      | service |
      | LDS     |
      | CDS     |

  @rule-28 @must
  Scenario Outline: [<service>] A dropped name that `*` does not cover is removed
    Given the target has "A" for "<service>"
    When the Client subscribes to "*,Z"
    Then the Client is sent "A"
    And the server has had time to answer
    When the Client unsubscribes from "Z"
    Then the Client learns that "Z" is gone

    Examples:
      | service |
      | LDS     |
      | CDS     |

  @rule-29 @must
  Scenario Outline: [<service>] What changed during a break is sent on reconnecting
    Given the target has "A,B" for "<service>"
    When the Client subscribes to "A,B"
    Then the Client is sent "A,B"
    When the Client disconnects
    And the resource "A" is updated
    And the Client reconnects
    Then the Client is sent the change to "A"

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-29 @should
  Scenario Outline: [<service>] What vanished during a break is removed on reconnecting
    Given the target has "A,B" for "<service>"
    When the Client subscribes to "A,B"
    Then the Client is sent "A,B"
    When the Client disconnects
    And the resource "B" is removed
    And the Client reconnects
    Then the Client learns that "B" is gone

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-30 @should
  Scenario Outline: [<service>] An alias matches as a name does
    Given the target has "A" for "<service>"
    And the resource "A" is given the alias "X"
    When the Client subscribes to "X"
    Then the Client is sent "X"

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |
