// Help and checks for the parameters, both from nextflow_schema.json. A plugin for this would need the internet.

def parameterGroups() {
    return new groovy.json.JsonSlurper().parseText(projectDir.resolve('nextflow_schema.json').text)['$defs'].values()
}

// The strict parser leaves `--flag false` as text, which would be true.
def isOn(value) {
    return value.toString().toLowerCase() == 'true'
}

def givenFile(name, value) {
    def path = file(value.toString(), glob: false)
    return path.isFile() ? path : error("--${name} takes a file, but ${path.toUriString()} ${path.exists() ? 'is a folder' : 'does not exist'}.")
}

def helpText() {
    def groups = parameterGroups().collect { group ->
        def lines = group['properties'].collect { name, rule ->
            def choices = rule['enum'] ? " One of: ${rule['enum'].join(', ')}." : ''
            def fallback = rule['default'] ? " Default: ${rule['default']}." : ''
            "  --${name.padRight(23)}${rule.description}${choices}${fallback}"
        }
        ([group.title] + lines).join('\n')
    }
    def usage = "Usage: nextflow run ${projectDir} --input pools.csv --outdir results [-profile docker]"
    def profiles = 'Profiles: test, conda, docker, podman, singularity, apptainer, slurm\nUntried profiles, which have never been run: awsbatch, googlebatch, azurebatch'
    return ([workflow.manifest.description, usage] + groups + [profiles]).join('\n\n')
}

// What the value should have been, or null if it is right.
def expectation(value, rule) {
    def text = value.toString()
    if (rule.type == 'boolean') {
        return text.toLowerCase() in ['true', 'false'] ? null : 'true or false'
    }
    if (rule['enum']) {
        return text in rule['enum'] ? null : "one of ${rule['enum'].join(', ')}"
    }
    if (rule.type == 'string') {
        // A parameter with no value after it arrives as true.
        return text && text != 'true' && text =~ (rule.pattern ?: '') ? null : rule.errorMessage ?: 'a value'
    }
    def number = (rule.type == 'integer' ? text.isInteger() : text.isBigDecimal()) ? text.toBigDecimal() : null
    def inRange = number != null && rule.every { key, limit ->
        [minimum: { number >= limit }, maximum: { number <= limit }, exclusiveMinimum: { number > limit }, exclusiveMaximum: { number < limit }].get(key, { true }).call()
    }
    return inRange ? null : rule.errorMessage
}

def checkParameters(given) {
    def rules = parameterGroups().collectEntries { group -> group['properties'] }
    def missing = parameterGroups().collectMany { group -> group.required ?: [] }.findAll { name -> given[name] == null }
    def wrong = rules.findResults { name, rule ->
        def expected = given[name] == null ? null : expectation(given[name], rule)
        expected ? "--${name} takes ${expected}, not '${given[name]}'" : null
    }
    // A site's config may bring parameters of its own, so only those on the command line must be known.
    def unknown = workflow.commandLine.findAll(/(?<=\s--)[A-Za-z][\w-]*/).findAll { name -> !rules.containsKey(name) }.collect { name ->
        def near = rules.keySet().closest(name)
        "--${name} is not a parameter" + (near ? ". The nearest is --${near.first()}" : '')
    }
    def problems = missing.collect { name -> "--${name} is required" } + wrong + unknown
    if (problems) {
        error(problems.collect { problem -> "${problem}.\n" }.join('') + 'See --help.')
    }
}
