// Stands in for Braintree's Hosted Fields and CyberSource's Microform. Its "token" names a test card.
(() => {
  const select = document.createElement("select");
  select.setAttribute("aria-label", "Test card");
  select.add(new Option("Card that pays", "sandbox_paid"));
  select.add(new Option("Card that is declined", "sandbox_soft"));
  const mount = selector => document.querySelector(selector).append(select);

  window.braintree ??= {
    client: {create: async () => ({})},
    hostedFields: {
      async create({fields}) {
        mount(fields.number.container);
        return {tokenize: async () => ({nonce: select.value, details: {bin: "424242"}})};
      },
    },
  };
  if (document.currentScript.src.includes("three-d-secure")) {
    braintree.threeDSecure = {
      create: async () => ({verifyCard: async ({nonce}) => ({nonce, liabilityShifted: true})}),
    };
  }

  window.Flex = class {
    microform() {
      return {
        createField: kind => ({load: selector => kind === "number" && mount(selector)}),
        createToken: (_, done) => done(null, select.value),
      };
    }
  };
})();
