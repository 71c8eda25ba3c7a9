<?xml version="1.0" encoding="UTF-8"?>
{%- set open = properties|rejectattr("status", "in", ["passed", "failed"])|list|length %}
<testsuites name="elsewhen" tests="{{ properties|length }}" failures="{{ failed }}" errors="0" time="{{ seconds|round(3) }}">
  <testsuite name="{{ project }}" tests="{{ properties|length }}" failures="{{ failed }}" errors="0" skipped="{{ open }}" time="{{ seconds|round(3) }}">
{%- for property in properties %}
    <testcase classname="{{ project }}" name="{{ property.name }}">
{%- if property.status == "failed" %}
      <failure type="{{ property.kind }}" message="{{ property.note }}">
{%- for failure in failures if failure.name == property.name -%}
at {{ failure.time }} on {{ failure.node }}{% if failure.location %}, {{ failure.location }}{% endif %}{% if failure.details %}: {{ failure.details }}{% endif %}
{% for frame in failure.stack %}  {{ frame }}
{% endfor %}{{ failure.replay }}
{% endfor -%}
      </failure>
{%- elif property.status != "passed" %}
      <skipped message="{{ property.note }}"/>
{%- endif %}
    </testcase>
{%- endfor %}
  </testsuite>
</testsuites>
