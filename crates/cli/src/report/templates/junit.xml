<?xml version="1.0" encoding="UTF-8"?>
{%- set open = properties|rejectattr("status", "in", ["passed", "failed"])|list|length %}
<testsuites name="elsewhen" tests="{{ properties|length + no_verdict|length }}" failures="{{ failed }}" errors="{{ no_verdict|length }}" time="{{ seconds|round(3) }}">
  <testsuite name="{{ project }}" tests="{{ properties|length + no_verdict|length }}" failures="{{ failed }}" errors="{{ no_verdict|length }}" skipped="{{ open }}" time="{{ seconds|round(3) }}">
{%- for reason in no_verdict %}
    <testcase classname="{{ project }}" name="the search has a verdict{% if loop.index > 1 %} ({{ loop.index }}){% endif %}">
      <error type="NoVerdict" message="{{ reason }}"/>
    </testcase>
{%- endfor %}
{%- for property in properties %}
    <testcase classname="{{ project }}" name="{{ property.name }}">
{%- if property.status == "failed" %}
{%- set first = failures|selectattr("name", "eq", property.name)|list %}
      <failure type="{{ property.kind }}" message="{{ first[0].details if first and first[0].details else property.note }}">
{%- for failure in failures if failure.name == property.name -%}
at {{ failure.time }} on {{ failure.node }}{% if failure.location %}, {{ failure.location }}{% endif %}{% if failure.needs %}, {{ failure.needs }}{% endif %}{% if failure.details %}: {{ failure.details }}{% endif %}
{% for step in failure.why.story %}{{ step.text }}
{% endfor %}{% for frame in failure.stack %}  {{ frame }}
{% endfor %}{{ failure.replay }}
{% endfor -%}
      </failure>
{%- elif property.status != "passed" %}
      <skipped message="{{ property.note }}"/>
{%- endif %}
{%- if property.checked is not none %}
      <system-out>checked in {{ property.checked }} of {{ timelines }}</system-out>
{%- endif %}
    </testcase>
{%- endfor %}
  </testsuite>
</testsuites>
