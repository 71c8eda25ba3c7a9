@sotw
Feature: Rules for the state of the world

  @rule-15 @must
  Scenario Outline: [<service>] The version changes with a resource
    Given the target has "A" for "<service>"
    When the Client subscribes to "A"
    Then the Client is sent "A"
    When the resource "A" is updated
    Then the Client is sent the change to "A"

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-15 @must
  Scenario Outline: [<service>] The version outlives a stream
    Given the target has "A" for "<service>"
    When the Client subscribes to "A"
    Then the Client is sent "A"
    When the Client reconnects with no versions
    Then the Client is sent "A"
    And the version is the same as before

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-16 @must
  Scenario Outline: [<service>] Each response holds all that is subscribed
    Given the target has "A,B,C" for "<service>"
    When the Client subscribes to "A,B"
    Then the Client is sent "A,B"
    When the resource "A" is updated
    Then the Client is sent the change to "A"
    And each of those responses holds "A,B"

    Examples:
      | service |
      | LDS     |
      | CDS     |

  @rule-17 @must
  Scenario Outline: [<service>] A removal is an omission, down to an empty response
    Given the target has "A,B" for "<service>"
    When the Client subscribes to "A,B"
    Then the Client is sent "A,B"
    When the resource "A" is removed
    Then the Client learns that "A" is gone
    When the resource "B" is removed
    Then the Client learns that "B" is gone

    Examples:
      | service |
      | LDS     |
      | CDS     |

  @rule-18 @must
  Scenario Outline: [<service>] Names may change in an ACK
    Given the target has "A,B" for "<service>"
    And the Client stops answering
    When the Client subscribes to "A"
    Then the Client is sent "A"
    When the Client accepts the response and subscribes to "B"
    Then the Client is sent "B"

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-18 @must
  Scenario Outline: [<service>] Names may change in a NACK
    Given the target has "A,B" for "<service>"
    And the Client stops answering
    When the Client subscribes to "A"
    Then the Client is sent "A"
    When the Client rejects the response and subscribes to "B"
    Then the Client is sent "B"

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-18 @should
  Scenario Outline: [<service>] A name that a request omits is no longer sent
    Given the target has "A,B" for "<service>"
    When the Client subscribes to "A,B"
    Then the Client is sent "A,B"
    When the Client unsubscribes from "B"
    And the resource "B" is updated
    Then the Client is not sent the change to "B"

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-19 @should
  Scenario Outline: [<service>] A stale nonce gets no response
    Given the target has "A,B" for "<service>"
    When the Client subscribes to "A"
    Then the Client is sent "A"
    When the Client stops answering
    And the resource "A" is updated
    Then the Client is sent the change to "A"
    When the Client subscribes to "B" with a stale nonce
    Then the Client does not receive any message
    When the Client accepts the response
    Then the Client is sent "B"

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-20 @must
  Scenario Outline: [<service>] A new name is sent on reconnecting at the current version
    Given the target has "A,B" for "<service>"
    When the Client subscribes to "A"
    Then the Client is sent "A"
    When the Client reconnects and subscribes to "B"
    Then the Client is sent "B"

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-20 @must
  Scenario Outline: [<service>] A change is sent on reconnecting at an older version
    Given the target has "A" for "<service>"
    When the Client subscribes to "A"
    Then the Client is sent "A"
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

  @rule-21 @must @non-aggregated
  Scenario Outline: [<service>] The type URL is implicit on a stream of one type
    Given the target has "A" for "<service>"
    And the Client leaves out the type URL
    When the Client subscribes to "A"
    Then the Client is sent "A"
    When the resource "A" is updated
    Then the Client is sent the change to "A"

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |
